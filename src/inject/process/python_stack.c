/* Python frames, from whichever CPython (3.9 or later) runs in the process. Its functions are found
 * by name and its objects stay opaque, so no version's headers are needed. */
#include "inject/process/stack_sources.h"

#include <dlfcn.h>
#include <string.h>

enum {
    MAX_FRAMES = 1024,
};

#define PYTHON_FUNCTIONS(X)                                                                        \
    X(int, Py_IsInitialized, void)                                                                 \
    X(void, Py_DecRef, void *)                                                                     \
    X(void *, PyGILState_GetThisThreadState, void)                                                 \
    X(int, PyGILState_Ensure, void)                                                                \
    X(void, PyGILState_Release, int)                                                               \
    X(void, PyErr_Fetch, void **, void **, void **)                                                \
    X(void, PyErr_Restore, void *, void *, void *)                                                 \
    X(void *, PyImport_GetModuleDict, void)                                                        \
    X(void *, PyDict_GetItemString, void *, const char *)                                          \
    X(void *, PyThreadState_GetFrame, void *)                                                      \
    X(void *, PyFrame_GetBack, void *)                                                             \
    X(void *, PyFrame_GetCode, void *)                                                             \
    X(int, PyFrame_GetLineNumber, void *)                                                          \
    X(void *, PyObject_GetAttrString, void *, const char *)                                        \
    X(void *, PyUnicode_AsEncodedString, void *, const char *, const char *)                       \
    X(const char *, PyBytes_AsString, void *)

#define DECLARE_FUNCTION(result, name, ...) result (*name)(__VA_ARGS__);

static struct {
    bool is_present;
    PYTHON_FUNCTIONS(DECLARE_FUNCTION)
    void *(*running_thread)(void);
    int (*disable_collector)(void); /* NULL before 3.10 */
    int (*enable_collector)(void);
} python;

static bool bind_function(void *pointer, const char *name)
{
    void *function = dlsym(RTLD_DEFAULT, name);
    memcpy(pointer, &function, sizeof function);
    return function != NULL;
}

void python_stack_prepare(void)
{
    /* Public since 3.13. PyGILState_Check always says yes once there is a subinterpreter. */
    python.is_present = bind_function(&python.running_thread, "PyThreadState_GetUnchecked") ||
                        bind_function(&python.running_thread, "_PyThreadState_UncheckedGet");
#define BIND_FUNCTION(result, name, ...) python.is_present &= bind_function(&python.name, #name);
    PYTHON_FUNCTIONS(BIND_FUNCTION)
    bind_function(&python.disable_collector, "PyGC_Disable");
    bind_function(&python.enable_collector, "PyGC_Enable");
    dlerror(); /* a failed look-up is not the program's */
}

/* NULL for a thread that Python does not know, and from the moment that shutdown makes taking the
   GIL unsafe. */
static void *this_thread(void)
{
    bool is_running = python.is_present && python.Py_IsInitialized();
    return is_running ? python.PyGILState_GetThisThreadState() : NULL;
}

static void append_attribute(struct buffer *frames, void *object, const char *name)
{
    void *text = python.PyObject_GetAttrString(object, name);
    void *bytes = text ? python.PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace") : NULL;
    buffer_puts(frames, bytes ? python.PyBytes_AsString(bytes) : "??");
    python.Py_DecRef(bytes);
    python.Py_DecRef(text);
}

static size_t walk_frames(void *thread, struct buffer *frames)
{
    size_t count = 0;
    void *frame = python.PyThreadState_GetFrame(thread);
    for (; frame && count < MAX_FRAMES; count++) {
        void *code = python.PyFrame_GetCode(frame);
        append_attribute(frames, code, "co_filename");
        buffer_printf(frames, ":%d in ", python.PyFrame_GetLineNumber(frame));
        append_attribute(frames, code, "co_name");
        buffer_putc(frames, '\0');
        python.Py_DecRef(code);

        void *caller = python.PyFrame_GetBack(frame);
        python.Py_DecRef(frame);
        frame = caller;
    }
    python.Py_DecRef(frame);
    return count;
}

/* Needs the GIL. A pending exception is set aside, and the collector is paused, since the
   finalizers that it runs could call CUDA in the middle of a launch. */
static size_t walk_unnoticed(void *thread, struct buffer *frames)
{
    void *type, *value, *traceback;
    python.PyErr_Fetch(&type, &value, &traceback);
    bool was_collecting = python.disable_collector && python.disable_collector();
    size_t count = walk_frames(thread, frames);
    if (was_collecting)
        python.enable_collector();
    python.PyErr_Restore(type, value, traceback);
    return count;
}

size_t python_stack_capture_in_pytorch(struct buffer *frames)
{
    void *thread = this_thread();
    if (!thread || thread != python.running_thread() ||
        !python.PyDict_GetItemString(python.PyImport_GetModuleDict(), "torch"))
        return 0;
    return walk_unnoticed(thread, frames);
}

size_t python_stack_capture_taking_gil(struct buffer *frames)
{
    void *thread = this_thread();
    if (!thread)
        return 0;
    int state = python.PyGILState_Ensure();
    size_t count = walk_unnoticed(thread, frames);
    python.PyGILState_Release(state);
    return count;
}
