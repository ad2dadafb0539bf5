/* While a thread is in the driver, its own frames cannot change, and they keep their code objects
 * alive, whose names and line tables are immutable. So they are read in place, with no GIL and no
 * reference counts. Only released versions of CPython whose layout is listed here are read. */
#include "inject/process/python_stack.h"

#include "base/hash.h"
#include "base/json/value.h"
#include "base/util.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    MAX_FRAMES = 1024,
    HASHED_LINE_BYTES = 128,

    /* Offsets and values that all these versions share. */
    OBJECT_TYPE = 8,
    OBJECT_SIZE = 16,
    BYTES_DATA = 32,
    STRING_STATE = 32,
    STRING_IS_COMPACT = 1 << 5,
    STRING_IS_ASCII = 1 << 6,
    TYPE_NAME = 24,
    TYPE_BASIC_SIZE = 32,
    TYPE_MEMBERS = 240,
    FIRST_OWNER_WITHOUT_CODE = 3,
    REFERENCE_TAGS = 7, /* from 3.14 on, a frame keeps flags in its pointers */
    METHOD_WITHOUT_ARGUMENTS = 4,
};

static const struct layout {
    const char *version;
    uint16_t thread_id, thread_frame; /* in a PyThreadState */
    int16_t cframe_frame;             /* -1 if thread_frame leads straight to the frame */
    uint16_t back, code, instruction, first_local;
    uint16_t owner;      /* 0 where frames are objects, and `instruction` is an index */
    uint16_t index_unit; /* its bytes */
    uint16_t ascii_data, compact_data;
} layouts[] = {
    {"3.9.", 176, 24, -1, 24, 32, 104, 360, 0, 1, 48, 72},
    {"3.10.", 176, 24, -1, 24, 32, 96, 352, 0, 2, 48, 72},
    {"3.11.", 152, 56, 8, 48, 32, 56, 72, 69, 0, 48, 72},
    {"3.12.", 136, 56, 0, 8, 0, 56, 72, 70, 0, 40, 56},
    {"3.13.", 152, 72, -1, 8, 0, 56, 72, 70, 0, 40, 56},
    {"3.14.", 152, 72, -1, 8, 0, 56, 80, 74, 0, 40, 56},
};

struct python_member {
    const char *name;
    int type;
    size_t offset;
    int flags;
    const char *doc;
};

struct python_method {
    const char *name;
    void *(*function)(void *, void *);
    int flags;
    const char *doc;
};

#define PYTHON_FUNCTIONS(X)                                                                        \
    X(const char *, Py_GetVersion, void)                                                           \
    X(int, Py_IsInitialized, void)                                                                 \
    X(const char *, PyGILState_GetThisThreadState, void)                                           \
    X(int, PyCode_Addr2Line, const void *, int)                                                    \
    X(int, Py_AddPendingCall, int (*)(void *), void *)                                             \
    /* These need the GIL. */                                                                      \
    X(void *, PyImport_ImportModule, const char *)                                                 \
    X(void *, PyCFunction_NewEx, struct python_method *, void *, void *)                           \
    X(void *, PyObject_CallMethod, void *, const char *, const char *, ...)                        \
    X(void *, PyBool_FromLong, long)                                                               \
    X(void, Py_DecRef, void *)                                                                     \
    X(void, PyErr_Clear, void)

#define DECLARE_FUNCTION(result, name, ...) result (*name)(__VA_ARGS__);

static struct {
    const struct layout *layout; /* NULL without a known interpreter */
    const char *code_type;
    size_t file, name, qualified_name, first_line, lines; /* in a code object */
    PYTHON_FUNCTIONS(DECLARE_FUNCTION)
} python;

static uintptr_t word_at(const char *object, size_t offset)
{
    uintptr_t word;
    memcpy(&word, object + offset, sizeof word);
    return word;
}

static const char *pointer_at(const char *object, size_t offset)
{
    return (const char *)word_at(object, offset);
}

static int int_at(const char *object, size_t offset)
{
    int value;
    memcpy(&value, object + offset, sizeof value);
    return value;
}

static bool bind_function(void *pointer, const char *name)
{
    void *function = dlsym(RTLD_DEFAULT, name);
    memcpy(pointer, &function, sizeof function);
    return function != NULL;
}

/* The type of code objects says itself where their members are. */
static size_t member_offset(const char *name, size_t otherwise)
{
    const struct python_member *member = (const void *)pointer_at(python.code_type, TYPE_MEMBERS);
    for (; member && member->name; member++) {
        if (strcmp(member->name, name) == 0)
            return member->offset;
    }
    return otherwise;
}

/* A release reads "3.12.1 (main", with no "a1" or "rc1" after its number. */
static const struct layout *layout_of(const char *version)
{
    char after = version[strspn(version, "0123456789.")];
    for (size_t i = 0; i < COUNT_OF(layouts) && (after == ' ' || after == '+'); i++) {
        if (strncmp(version, layouts[i].version, strlen(layouts[i].version)) == 0)
            return &layouts[i];
    }
    return NULL;
}

void python_stack_prepare(void)
{
    const char *type_type = dlsym(RTLD_DEFAULT, "PyType_Type");
    python.code_type = dlsym(RTLD_DEFAULT, "PyCode_Type");
    bool is_present = type_type && python.code_type;
#define BIND_FUNCTION(result, name, ...) is_present &= bind_function(&python.name, #name);
    PYTHON_FUNCTIONS(BIND_FUNCTION)
    dlerror(); /* a failed look-up is not the program's */

    /* A build without the GIL, or one that traces references, has a longer header on objects. */
    const struct layout *layout = is_present ? layout_of(python.Py_GetVersion()) : NULL;
    if (!layout || pointer_at(python.code_type, OBJECT_TYPE) != type_type)
        return;
    python.file = member_offset("co_filename", 0);
    python.name = member_offset("co_name", 0);
    python.qualified_name = member_offset("co_qualname", python.name);
    python.first_line = member_offset("co_firstlineno", 0);
    python.lines = member_offset("co_linetable", member_offset("co_lnotab", 0));
    if (python.file && python.name && python.first_line && python.lines)
        python.layout = layout;
}

/* Shutdown frees the frames of daemon threads under them. So once a thread other than the main
   one launches, the interpreter is asked to call stop_readers at exit, which comes before that. */
static atomic_int readers;
static atomic_bool is_shutting_down;

static void *stop_readers(void *self, void *arguments)
{
    (void)self, (void)arguments;
    is_shutting_down = true;
    while (readers > 0)
        sched_yield();
    return python.PyBool_FromLong(true);
}

/* The interpreter calls this on its main thread, with the GIL, at the latest as shutdown begins. */
static int register_at_exit(void *unused)
{
    static struct python_method method = {"cutracer", stop_readers, METHOD_WITHOUT_ARGUMENTS, NULL};
    void *module = python.PyImport_ImportModule("atexit");
    void *function = module ? python.PyCFunction_NewEx(&method, unused, NULL) : NULL;
    void *result = function ? python.PyObject_CallMethod(module, "register", "O", function) : NULL;
    if (!result) {
        python.PyErr_Clear();
        python.Py_DecRef(stop_readers(NULL, NULL));
    }
    python.Py_DecRef(result);
    python.Py_DecRef(function);
    python.Py_DecRef(module);
    return 0;
}

static void forget_readers(void)
{
    readers = 0;
}

static void guard_shutdown(void)
{
    pthread_atfork(NULL, NULL, forget_readers);
    if (python.Py_AddPendingCall(register_at_exit, NULL) != 0)
        is_shutting_down = true;
}

/* The thread's innermost frame, or NULL. Call end_reading in either case. */
static const char *begin_reading(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Thread_local enum {
        UNKNOWN,
        MAIN,
        OTHER
    } role;
    const struct layout *layout = python.layout;
    if (role == UNKNOWN)
        role = gettid() == getpid() ? MAIN : OTHER;
    readers++;
    if (!layout || (role == OTHER && is_shutting_down) || !python.Py_IsInitialized())
        return NULL;
    const char *thread = python.PyGILState_GetThisThreadState();
    if (thread && role == OTHER)
        pthread_once(&once, guard_shutdown);
    if (!thread || word_at(thread, layout->thread_id) != (uintptr_t)pthread_self())
        return NULL;
    const char *frame = pointer_at(thread, layout->thread_frame);
    return frame && layout->cframe_frame >= 0 ? pointer_at(frame, (size_t)layout->cframe_frame)
                                              : frame;
}

static void end_reading(void)
{
    readers--;
}

struct string {
    const char *data;
    size_t length;
    size_t width; /* of a character */
};

static struct string string_at(const char *code, size_t member)
{
    const char *object = pointer_at(code, member);
    unsigned state = (uint8_t)object[STRING_STATE];
    if (!(state & STRING_IS_COMPACT))
        return (struct string){"??", 2, 1};
    size_t data = state & STRING_IS_ASCII ? python.layout->ascii_data : python.layout->compact_data;
    return (struct string){object + data, word_at(object, OBJECT_SIZE), state >> 2 & 7};
}

static bool string_ends_with(struct string string, const char *suffix)
{
    return string.width == 1 && span_ends_with((struct span){string.data, string.length}, suffix);
}

struct raw_frame {
    const char *code;
    int offset; /* of its instruction, in bytes */
    struct string file, name;
    const char *module;
};

/* PyTorch calls every module through this method, which never rebinds its `self`. */
static const char *module_of(const char *frame, const struct raw_frame *raw)
{
    static const char method[] = "_wrapped_call_impl";
    if (raw->name.length != sizeof method - 1 || !string_ends_with(raw->name, method) ||
        !string_ends_with(raw->file, "torch/nn/modules/module.py"))
        return NULL;
    uintptr_t self = word_at(frame, python.layout->first_local) & ~(uintptr_t)REFERENCE_TAGS;
    return self ? pointer_at(pointer_at((const char *)self, OBJECT_TYPE), TYPE_NAME) : NULL;
}

/* Takes the next frame that runs Python code. */
static bool take_frame(const char **next, struct raw_frame *raw)
{
    const struct layout *layout = python.layout;
    const char *frame = *next, *code = NULL;
    for (; frame; frame = pointer_at(frame, layout->back)) {
        if (layout->owner && frame[layout->owner] >= FIRST_OWNER_WITHOUT_CODE)
            continue;
        code = (const char *)(word_at(frame, layout->code) & ~(uintptr_t)REFERENCE_TAGS);
        if (!code || pointer_at(code, OBJECT_TYPE) != python.code_type)
            return false;
        if (int_at(code, python.first_line) > 0) /* or else it is the interpreter's own */
            break;
    }
    if (!frame)
        return false;
    uintptr_t bytecode = (uintptr_t)code + word_at(python.code_type, TYPE_BASIC_SIZE);
    raw->code = code;
    raw->offset = layout->owner ? (int)(word_at(frame, layout->instruction) - bytecode)
                                : int_at(frame, layout->instruction) * layout->index_unit;
    raw->file = string_at(code, python.file);
    raw->name = string_at(code, python.name);
    raw->module = module_of(frame, raw);
    *next = pointer_at(frame, layout->back);
    return true;
}

static uint64_t hash_word(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static uint64_t hash_bytes(const char *bytes, size_t size)
{
    if (size < sizeof(uint64_t))
        return fnv1a(FNV_BASIS, bytes, size);
    uint64_t hash = size;
    for (size_t at = 0; at + sizeof hash < size; at += sizeof hash)
        hash = hash_word(hash, word_at(bytes, at));
    return hash_word(hash, word_at(bytes, size - sizeof hash));
}

/* It goes by content, since new code often takes the address of code that was freed. A line table
   starts with its size, and with a hash of all of it if it was compiled in this process. */
uint64_t python_stack_hash(void)
{
    uint64_t hash = 0;
    struct raw_frame raw;
    const char *next = begin_reading();
    for (size_t count = 0; count < MAX_FRAMES && take_frame(&next, &raw); count++) {
        const char *lines = pointer_at(raw.code, python.lines);
        size_t size = word_at(lines, OBJECT_SIZE);
        if (python.layout != layouts) /* 3.9 never hashes one */
            size = min_u64(size, HASHED_LINE_BYTES);
        hash = hash_word(hash, hash_bytes(lines + OBJECT_SIZE, BYTES_DATA - OBJECT_SIZE + size));
        hash = hash_word(hash, hash_bytes(raw.file.data, raw.file.length * raw.file.width));
        hash = hash_word(hash, hash_bytes(raw.name.data, raw.name.length * raw.name.width));
        hash = hash_word(hash, (uint64_t)int_at(raw.code, python.first_line) << 32 |
                                   (uint32_t)raw.offset);
        if (raw.module)
            hash = hash_word(hash, hash_bytes(raw.module, strlen(raw.module)));
    }
    end_reading();
    return hash;
}

/* As UTF-8. A surrogate, which stands for a byte of a file's name, is spelled out. */
static char *copy_string(struct string string)
{
    struct buffer text = {0};
    for (size_t i = 0; i < string.length; i++) {
        uint32_t character = 0;
        memcpy(&character, string.data + i * string.width, min_u64(string.width, sizeof character));
        char bytes[8];
        if (character < 0x80)
            buffer_putc(&text, (char)character);
        else if (character >= 0xd800 && character < 0xe000)
            buffer_printf(&text, "\\u%04x", character);
        else
            buffer_append(&text, bytes, (size_t)(escape_write(bytes, character) - bytes));
    }
    return buffer_take_string(&text);
}

void python_stack_read(struct python_frames *frames)
{
    struct raw_frame raw;
    const char *next = begin_reading();
    while (frames->count < MAX_FRAMES && take_frame(&next, &raw) && array_reserve(frames, 1)) {
        int line = python.PyCode_Addr2Line(raw.code, raw.offset);
        struct python_frame frame = {
            .file = copy_string(raw.file),
            .name = copy_string(raw.name),
            .qualified_name = copy_string(string_at(raw.code, python.qualified_name)),
            .line = (uint32_t)(line > 0 ? line : int_at(raw.code, python.first_line)),
            .module = raw.module ? strdup(raw.module) : NULL,
        };
        frames->items[frames->count++] = frame;
        frames->failed |= !frame.file || !frame.name || !frame.qualified_name;
    }
    end_reading();
    if (frames->failed)
        python_frames_free(frames);
}

void python_frames_free(struct python_frames *frames)
{
    for (size_t i = 0; i < frames->count; i++) {
        free(frames->items[i].file);
        free(frames->items[i].name);
        free(frames->items[i].qualified_name);
        free(frames->items[i].module);
    }
    array_free(frames);
}
