/* Filters, lays out and sums up records that Python holds. They arrive as NDJSON. */
#include "python/traces/bridge.h"

#include "base/json/scan.h"
#include "base/json/writer.h"
#include "query/filter.h"
#include "query/listing.h"
#include "query/warp_summary.h"

#define FILTER_CAPSULE "cutracer.filter"

/* Gives false to stop. */
typedef bool record_visitor(void *context, struct fields record, struct error *err);

static bool visit_records(const char *ndjson, record_visitor *visit, void *context,
                          struct error *err)
{
    struct buffer text = {0};
    buffer_puts(&text, ndjson);
    bool ok = scan_pad(&text) || fail_memory(err);
    size_t number = 0;
    for (char *at = text.data; ok && at < text.data + text.size; number++) {
        struct field fields[SCAN_MAX_FIELDS];
        struct scanned_line line;
        at = scan_line(at, fields, &line);
        ok = line.fault.cause ? fail(err, "record %zu is not JSON: %s", number, line.fault.cause)
                              : visit(context, (struct fields){fields, line.field_count}, err);
    }
    buffer_free(&text);
    return ok;
}

static void free_filter(PyObject *capsule)
{
    struct filter *filter = PyCapsule_GetPointer(capsule, FILTER_CAPSULE);
    filter_free(filter);
    free(filter);
}

static PyObject *parse_filter(PyObject *module, PyObject *args)
{
    (void)module;
    const char *expression;
    if (!PyArg_ParseTuple(args, "s", &expression))
        return NULL;
    struct filter *filter = calloc(1, sizeof *filter);
    if (!filter)
        return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(filter, FILTER_CAPSULE, free_filter);
    if (!capsule) {
        free(filter);
        return NULL;
    }
    struct error err;
    if (filter_add(filter, expression, &err))
        return capsule;
    Py_DECREF(capsule);
    return bridge_raise(&err);
}

static PyObject *filter_fields(PyObject *module, PyObject *capsule)
{
    (void)module;
    struct filter *filter = PyCapsule_GetPointer(capsule, FILTER_CAPSULE);
    if (!filter)
        return NULL;
    struct buffer json = {0};
    json_open_array(&json, NULL);
    for (size_t i = 0; i < filter->clauses.count; i++)
        json_put_span(&json, NULL, filter_clause_field(filter, i));
    json_close_array(&json);
    return bridge_return(true, &json, &(struct error){0});
}

struct trial {
    struct filter *filter;
    bool matches;
};

static struct span get_field(void *record, struct span name)
{
    return fields_find(*(const struct fields *)record, name);
}

static bool try_filter(void *context, struct fields record, struct error *err)
{
    struct trial *trial = context;
    trial->matches = filter_matches(trial->filter, get_field, &record);
    return !trial->filter->scratch.failed || fail_memory(err);
}

/* A filter has working memory, which the GIL guards. */
static PyObject *matches(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *capsule;
    const char *record;
    struct trial trial = {0};
    struct error err;
    if (!PyArg_ParseTuple(args, "Oy", &capsule, &record) ||
        !(trial.filter = PyCapsule_GetPointer(capsule, FILTER_CAPSULE)))
        return NULL;
    return visit_records(record, try_filter, &trial, &err) ? PyBool_FromLong(trial.matches)
                                                           : bridge_raise(&err);
}

struct layout {
    struct listing listing;
    struct buffer text;
};

static bool measure_row(void *context, struct fields record, struct error *err)
{
    struct layout *layout = context;
    return listing_measure(&layout->listing, record, err);
}

static bool append_row(void *context, struct fields record, struct error *err)
{
    (void)err;
    struct layout *layout = context;
    listing_append_row(&layout->listing, record, &layout->text);
    return true;
}

static PyObject *lay_out(const char *records, const struct listing_style *style)
{
    struct layout layout = {0};
    struct error err = {0};
    bool ok = listing_init(&layout.listing, style, &err) &&
              visit_records(records, measure_row, &layout, &err) &&
              visit_records(records, append_row, &layout, &err);
    listing_append_end(&layout.listing, &layout.text);
    listing_free(&layout.listing);
    return bridge_return(ok, &layout.text, &err);
}

static PyObject *format_records(PyObject *module, PyObject *args)
{
    (void)module;
    const char *records, *format;
    PyObject *columns;
    int has_header;
    struct strings names = {0};
    struct column_names spans = {0};
    PyObject *text = NULL;
    if (PyArg_ParseTuple(args, "ysO!p", &records, &format, &PyTuple_Type, &columns, &has_header) &&
        bridge_strings(columns, &names)) {
        for (const char **name = names.items; *name; name++)
            array_push(&spans, span_of(*name));
        struct listing_style style = {
            .format = strcmp(format, "csv") == 0    ? LISTING_CSV
                      : strcmp(format, "json") == 0 ? LISTING_JSON
                                                    : LISTING_TABLE,
            .columns = spans.items,
            .column_count = spans.count,
            .no_header = !has_header,
        };
        text = spans.failed ? PyErr_NoMemory() : lay_out(records, &style);
    }
    array_free(&names);
    array_free(&spans);
    return text;
}

static bool count_warp(void *census, struct fields record, struct error *err)
{
    return warp_census_note(census, fields_get(record, "warp"), fields_get(record, "sass"), true,
                            err);
}

static PyObject *summarize_warps(PyObject *module, PyObject *args)
{
    (void)module;
    const char *records;
    unsigned long long warp_count;
    int as_text;
    if (!PyArg_ParseTuple(args, "yKp", &records, &warp_count, &as_text))
        return NULL;
    struct warp_census census = {.warp_count = warp_count};
    struct warp_summary summary = {0};
    struct buffer text = {0};
    struct error err = {0};
    bool ok = visit_records(records, count_warp, &census, &err) &&
              warp_census_summarize(&census, &summary, &err);
    (as_text ? warp_summary_append_text : warp_summary_append_json)(&summary, &text);
    warp_summary_free(&summary);
    warp_census_free(&census);
    return bridge_return(ok, &text, &err);
}

PyMethodDef record_methods[] = {
    {"parse_filter", parse_filter, METH_VARARGS, NULL},
    {"filter_fields", filter_fields, METH_O, NULL},
    {"matches", matches, METH_VARARGS, NULL},
    {"format_records", format_records, METH_VARARGS, NULL},
    {"summarize_warps", summarize_warps, METH_VARARGS, NULL},
    {0},
};
