/* A file as blocks of whole lines, which Python takes apart. */
#include "python/traces/bridge.h"

#include "base/json/writer.h"
#include "trace/input.h"

#define BLOCKS_CAPSULE "cutracer.blocks"

enum {
    BLOCK_BYTES = 64 << 10,
};

enum view {
    VIEW_RECORDS, /* as `query` shows them */
    VIEW_NDJSON,  /* as `convert` prints them */
    VIEW_TEXT,    /* as they are stored, but unpacked */
};

struct blocks {
    enum view view;
    char *path;
    struct trace_reader *reader;
    struct input input;
    bool has_failed; /* the lines before the fault are given first */
    struct error err;
};

static void free_blocks(PyObject *capsule)
{
    struct blocks *blocks = PyCapsule_GetPointer(capsule, BLOCKS_CAPSULE);
    trace_reader_close(blocks->reader);
    input_close(&blocks->input);
    free(blocks->path);
    free(blocks);
}

static bool open_view(struct blocks *blocks)
{
    if (!blocks->path)
        return fail_memory(&blocks->err);
    if (blocks->view == VIEW_TEXT)
        return input_open(&blocks->input, blocks->path, &blocks->err);
    blocks->reader = trace_reader_open(blocks->path, &bridge_reading, &blocks->err);
    return blocks->reader != NULL;
}

static PyObject *open_blocks(PyObject *module, PyObject *args)
{
    (void)module;
    const char *path, *view;
    if (!PyArg_ParseTuple(args, "ys", &path, &view))
        return NULL;
    struct blocks *blocks = calloc(1, sizeof *blocks);
    if (!blocks)
        return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(blocks, BLOCKS_CAPSULE, free_blocks);
    if (!capsule) {
        free(blocks);
        return NULL;
    }
    blocks->view = strcmp(view, "text") == 0     ? VIEW_TEXT
                   : strcmp(view, "ndjson") == 0 ? VIEW_NDJSON
                                                 : VIEW_RECORDS;
    blocks->path = strdup(path);
    blocks->input.fd = -1;

    PyThreadState *thread = PyEval_SaveThread();
    bool ok = open_view(blocks);
    PyEval_RestoreThread(thread);
    if (ok && !PyErr_Occurred())
        return capsule;
    bridge_raise(&blocks->err);
    Py_DECREF(capsule);
    return NULL;
}

static bool read_text(struct blocks *blocks, struct buffer *lines)
{
    if (!input_read_lines(&blocks->input, lines, &blocks->err)) {
        lines->size = 0;
        return fail_at(&blocks->err, "%s", blocks->path);
    }
    const char *why_cut = lines->size == 0 ? input_why_cut(&blocks->input) : NULL;
    if (why_cut)
        trace_warn(&bridge_reading, "%s is incomplete: %s", blocks->path, why_cut);
    return true;
}

static bool read_entries(struct blocks *blocks, struct buffer *lines)
{
    struct trace_reader *reader = blocks->reader;
    while (lines->size < BLOCK_BYTES && !lines->failed) {
        enum read_result result = trace_reader_next(reader, &blocks->err);
        if (result != READ_ENTRY)
            return result == READ_END;
        if (blocks->view == VIEW_NDJSON) {
            struct span line = trace_reader_line(reader);
            buffer_append(lines, line.text, line.size);
        } else if (trace_reader_kind(reader) != ENTRY_CALLSTACK) {
            json_put_fields(lines, NULL, trace_reader_fields(reader));
        } else {
            continue;
        }
        buffer_putc(lines, '\n');
    }
    return true;
}

static PyObject *read_block(PyObject *module, PyObject *capsule)
{
    (void)module;
    struct blocks *blocks = PyCapsule_GetPointer(capsule, BLOCKS_CAPSULE);
    if (!blocks)
        return NULL;
    struct buffer lines = {0};
    PyThreadState *thread = PyEval_SaveThread();
    if (!blocks->has_failed)
        blocks->has_failed = !(blocks->reader ? read_entries : read_text)(blocks, &lines);
    PyEval_RestoreThread(thread);
    return bridge_return(!blocks->has_failed || lines.size > 0, &lines, &blocks->err);
}

PyMethodDef block_methods[] = {
    {"open_blocks", open_blocks, METH_VARARGS, NULL},
    {"read_block", read_block, METH_O, NULL},
    {0},
};
