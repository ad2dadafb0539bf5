/* Functions that read whole files without the GIL, and answer in JSON. */
#include "python/traces/bridge.h"

#include "base/json/writer.h"
#include "base/leftovers.h"
#include "compare/compare.h"
#include "compare/ranks/paths.h"
#include "compare/validate.h"
#include "python/traces/head.h"
#include "python/traces/run_json.h"
#include "run/finishers.h"
#include "run/job.h"
#include "run/run.h"
#include "trace/stop.h"

typedef bool report(const char *const paths[2], struct buffer *json, struct error *err);

/* `format` takes one path or two. */
static PyObject *answer(report *make, const char *format, PyObject *args)
{
    const char *paths[2] = {0};
    if (!PyArg_ParseTuple(args, format, &paths[0], &paths[1]))
        return NULL;
    struct buffer json = {0};
    struct error err = {0};
    PyThreadState *thread = PyEval_SaveThread();
    bool ok = make(paths, &json, &err);
    PyEval_RestoreThread(thread);
    return bridge_return(ok, &json, &err);
}

static bool report_run(const char *const paths[2], struct buffer *json, struct error *err)
{
    return run_append_json(paths[0], json, err);
}

static bool report_rank(const char *const paths[2], struct buffer *json, struct error *err)
{
    (void)err;
    rank_put(json, NULL, run_rank_of(paths[0]));
    return true;
}

/* Other reasons, such as a full disk, say nothing of the kernel. */
static bool report_stop(const char *const reason[2], struct buffer *json, struct error *err)
{
    (void)err;
    enum stop_kind kind = stop_from_reason(reason[0]).kind;
    bool is_stuck = stop_is_hang(kind) || kind == STOP_EXCERPT || kind == STOP_PROCESS_EXIT;
    json_put_string(json, NULL, stop_is_fault(kind) ? "faulted" : is_stuck ? "stuck" : "unknown");
    return true;
}

static bool report_finished(const char *const paths[2], struct buffer *json, struct error *err)
{
    (void)err;
    struct messages pending = {0};
    finish_journals(paths[0], &pending);
    messages_append_json(&pending, NULL, json);
    messages_free(&pending);
    return true;
}

static bool report_draft(const char *const paths[2], struct buffer *json, struct error *err)
{
    (void)err;
    char name[NAME_MAX + 1];
    leftovers_clear_dead(paths[0]);
    leftover_name_draft(".draft", "", name, sizeof name);
    json_put_string(json, NULL, name);
    return true;
}

static bool report_storage(const char *const paths[2], struct buffer *json, struct error *err)
{
    return head_append_storage(paths[0], json, err);
}

static bool report_head(const char *const paths[2], struct buffer *json, struct error *err)
{
    return head_append(paths[0], json, err);
}

static bool report_validity(const char *path, enum trace_syntax syntax, struct buffer *json,
                            struct error *err)
{
    struct trace_reader_options options = {.syntax = syntax, .warn = bridge_warn};
    struct validation validation;
    bool ok = validate_trace(path, &options, &validation, err);
    validation_append_json(&validation, json);
    validation_free(&validation);
    return ok;
}

static bool report_json_validity(const char *const paths[2], struct buffer *json, struct error *err)
{
    return report_validity(paths[0], SYNTAX_JSON, json, err);
}

static bool report_text_validity(const char *const paths[2], struct buffer *json, struct error *err)
{
    return report_validity(paths[0], SYNTAX_TEXT, json, err);
}

static bool report_formats(const char *const paths[2], struct buffer *json, struct error *err)
{
    struct comparison comparison = {0};
    bool ok = compare_formats(paths[0], paths[1], &bridge_reading, &comparison, err);
    comparison_append_json(&comparison, json);
    comparison_free(&comparison);
    return ok;
}

/* These two give no warnings: that a trace is incomplete is part of the first one's answer. */
static bool report_fingerprint(const char *const paths[2], struct buffer *json, struct error *err)
{
    return paths_fingerprint(paths[0], &(struct trace_reader_options){0}, json, err);
}

static bool report_difference(const char *const paths[2], struct buffer *json, struct error *err)
{
    return paths_first_difference(paths[0], paths[1], &(struct trace_reader_options){0}, json, err);
}

#define FILE_FUNCTIONS(X)                                                                          \
    X(read_run, report_run, "y")                                                                   \
    X(rank_of, report_rank, "y")                                                                   \
    X(state_after, report_stop, "y")                                                               \
    X(finish_journals, report_finished, "y")                                                       \
    X(name_draft, report_draft, "y")                                                               \
    X(storage, report_storage, "y")                                                                \
    X(head, report_head, "y")                                                                      \
    X(validate_json, report_json_validity, "y")                                                    \
    X(validate_text, report_text_validity, "y")                                                    \
    X(compare_formats, report_formats, "yy")                                                       \
    X(fingerprint, report_fingerprint, "y")                                                        \
    X(first_difference, report_difference, "yy")

#define AS_FUNCTION(name, make, format)                                                            \
    static PyObject *call_##name(PyObject *module, PyObject *args)                                 \
    {                                                                                              \
        (void)module;                                                                              \
        return answer(make, format, args);                                                         \
    }
#define AS_METHOD(name, make, format) {#name, call_##name, METH_VARARGS, NULL},

FILE_FUNCTIONS(AS_FUNCTION)

PyMethodDef file_methods[] = {FILE_FUNCTIONS(AS_METHOD){0}};
