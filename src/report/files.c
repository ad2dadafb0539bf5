/* Writes a run's report to its three files. */
#include "base/file.h"
#include "report/views.h"
#include "run/report_files.h"

static bool write_file(const char *folder, const char *name, const struct buffer *content,
                       struct error *err)
{
    struct buffer path = {0};
    struct stat status;
    buffer_printf(&path, "%s%s%s", folder, path_separator(folder), name);
    bool ok = !(path.failed || content->failed) || fail_memory(err);
    if (ok && lstat(buffer_string(&path), &status) == 0 && !is_run_report(path.data))
        ok = fail(err, "%s is not a report of cutracer's, so it stays; choose a folder with -o",
                  path.data);
    ok = ok && file_replace(path.data, content->data, content->size, err);
    buffer_free(&path);
    return ok;
}

bool run_report_write(const struct run_report *report, struct sources *sources, const char *folder,
                      struct error *err)
{
    struct buffer json = {0}, sarif = {0}, tidy = {0}, page = {0};
    value_append_document(&report->json, &json);
    sarif_write(span_of_buffer(&report->json), sources, &tidy);
    value_append_document(&tidy, &sarif);
    page_write(report, sources, &page);

    struct buffer *contents[RUN_REPORT_FILES] = {&json, &sarif, &page};
    bool ok = file_make_folders(folder, err);
    for (size_t i = 0; i < RUN_REPORT_FILES; i++) {
        ok = ok && write_file(folder, run_report_names[i], contents[i], err);
        buffer_free(contents[i]);
    }
    buffer_free(&tidy);
    return ok;
}
