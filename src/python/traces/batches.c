/* Record batches, in the capsules of Arrow's PyCapsule interface. */
#include "python/traces/bridge.h"

#include "arrow/batches.h"
#include "arrow/catalogue.h"

#define STREAM_CAPSULE "arrow_array_stream"

struct stream_state {
    struct batches *batches;
    struct error err;
    bool has_failed;
};

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema)
{
    struct stream_state *state = stream->private_data;
    return batches_type(state->batches, schema, &state->err) ? 0 : ENOMEM;
}

/* The stream can pass on only a message. Ctrl-C is raised again once the consumer has returned. */
static void take_exception(struct error *err)
{
    bool is_interrupt = PyErr_ExceptionMatches(PyExc_KeyboardInterrupt);
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    PyObject *text = PyObject_Repr(value);
    const char *message = text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
    error_set(err, "%s", message ? message : "an exception was raised");
    Py_XDECREF(text);
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
    PyErr_Clear();
    if (is_interrupt)
        PyErr_SetInterrupt();
}

/* Some consumers hold the GIL and some do not. Taking it first lets it be released in either case.
 */
static bool next_on_python_thread(struct stream_state *state, struct ArrowArray *batch)
{
    PyGILState_STATE gil = PyGILState_Ensure();
    PyThreadState *thread = PyEval_SaveThread();
    bool ok = batches_next(state->batches, batch, &state->err);
    PyEval_RestoreThread(thread);
    if (PyErr_Occurred() || PyErr_CheckSignals() != 0) {
        take_exception(&state->err);
        ok = false;
    }
    PyGILState_Release(gil);
    if (!ok && batch->release)
        batch->release(batch);
    return ok;
}

/* A consumer's own thread may be reading ahead when Python ends. If it asked for the GIL then, it
   would never return, and the consumer would wait for it for ever. */
static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch)
{
    struct stream_state *state = stream->private_data;
    *batch = (struct ArrowArray){0};
    if (!state->has_failed)
        state->has_failed =
            !(bridge_is_python_thread() ? next_on_python_thread(state, batch)
                                        : batches_next(state->batches, batch, &state->err));
    return state->has_failed ? EINVAL : 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    struct stream_state *state = stream->private_data;
    return state->err.message;
}

static void release(struct ArrowArrayStream *stream)
{
    struct stream_state *state = stream->private_data;
    batches_free(state->batches);
    free(state);
    stream->release = NULL;
}

static void free_capsule(PyObject *capsule)
{
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, STREAM_CAPSULE);
    if (stream->release)
        stream->release(stream);
    free(stream);
}

/* Takes the batches over, even if it fails. */
static PyObject *enclose(struct batches *batches)
{
    struct ArrowArrayStream *stream = malloc(sizeof *stream);
    struct stream_state *state = calloc(1, sizeof *state);
    PyObject *capsule =
        stream && state ? PyCapsule_New(stream, STREAM_CAPSULE, free_capsule) : PyErr_NoMemory();
    if (!capsule || !stream || !state) {
        batches_free(batches);
        free(state);
        free(stream);
        return NULL;
    }
    state->batches = batches;
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, state};
    return capsule;
}

static bool add_parts(struct batches *batches, PyObject *parts, struct error *err)
{
    bool ok = true;
    for (Py_ssize_t i = 0; ok && i < PyTuple_Size(parts); i++) {
        struct trace_part part;
        unsigned long long first, last;
        ok = PyArg_Parse(PyTuple_GetItem(parts, i), "(yKKs)", &part.path, &first, &last,
                         &part.labels);
        if (ok) {
            part.first_index = first;
            part.last_index = last;
            ok = batches_add_part(batches, &part, err);
        }
    }
    return ok;
}

static PyObject *open_batches(PyObject *module, PyObject *args)
{
    (void)module;
    struct batch_options options = {.warn = bridge_warn};
    PyObject *parts, *columns;
    int wants_every_field;
    struct strings names = {0};
    struct error err = {0};
    struct batches *batches = NULL;
    if (PyArg_ParseTuple(args, "O!O!ps", &PyTuple_Type, &parts, &PyTuple_Type, &columns,
                         &wants_every_field, &options.filter) &&
        bridge_strings(columns, &names)) {
        options.columns = names.items;
        options.wants_every_field = wants_every_field;
        batches = batches_new(&options, &err);
    }
    array_free(&names);
    if (batches && add_parts(batches, parts, &err))
        return enclose(batches);
    batches_free(batches);
    return bridge_raise(&err);
}

static PyObject *list_columns(PyObject *module, PyObject *args)
{
    (void)module;
    (void)args;
    struct buffer json = {0};
    catalogue_append_json(&json);
    return bridge_return(true, &json, &(struct error){0});
}

PyMethodDef batch_methods[] = {
    {"open_batches", open_batches, METH_VARARGS, NULL},
    {"list_columns", list_columns, METH_NOARGS, NULL},
    {0},
};
