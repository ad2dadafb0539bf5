#include "compare/compare.h"

#include "base/file.h"
#include "base/util.h"
#include "trace/json_file.h"

enum {
    MAX_REPORT_SIZE = 1 << 20,
};

bool is_validation_report(const char *path)
{
    /* Reading from a pipe would use it up. */
    if (!file_is_regular(path))
        return false;
    struct error ignored;
    json_object *report = json_file_read(path, MAX_REPORT_SIZE, &ignored);
    bool is_report = json_object_object_get_ex(report, "valid", NULL) &&
                     json_object_object_get_ex(report, "record_count", NULL);
    json_object_put(report);
    return is_report;
}

bool compare_reports(const char *const paths[2], struct comparison *result, struct error *err)
{
    static const char *const keys[] = {"valid", "record_count", "message_type", "errors"};
    json_object *left = json_file_read(paths[0], MAX_REPORT_SIZE, err);
    json_object *right = left ? json_file_read(paths[1], MAX_REPORT_SIZE, err) : NULL;
    for (size_t i = 0; right && i < COUNT_OF(keys); i++) {
        json_object *a;
        json_object *b;
        if (json_object_object_get_ex(left, keys[i], &a) &&
            json_object_object_get_ex(right, keys[i], &b) && !json_object_equal(a, b))
            messages_add(&result->differences, "%s: %.400s against %.400s", keys[i],
                         json_object_to_json_string_ext(a, JSON_C_TO_STRING_NOSLASHESCAPE),
                         json_object_to_json_string_ext(b, JSON_C_TO_STRING_NOSLASHESCAPE));
    }
    if (right && result->differences.count == 0 &&
        json_object_get_uint64(json_object_object_get(left, "record_count")) == 0)
        messages_add(&result->differences, "neither trace has a record, so nothing was compared");
    buffer_printf(&result->text, "Left:  %s\nRight: %s\n", paths[0], paths[1]);
    bool ok = right != NULL;
    json_object_put(left);
    json_object_put(right);
    return ok;
}
