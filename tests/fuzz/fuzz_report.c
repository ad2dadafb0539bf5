/* Reads the input as a suppression file, and as a launch's report. Whatever is accepted must give
   well-formed JSON and SARIF, and a page with no element of the input's. */
#include "../support/fuzz_file.h"

#include "base/json/scan.h"
#include "report/views.h"

#include <stdio.h>

static struct buffer folder;

static void remove_folder(void)
{
    file_remove_temporary_folder(&folder);
}

static void check_views(struct run_report *report)
{
    struct sources sources = {0};
    struct buffer text = {0}, sarif = {0}, page = {0};
    if (!scan_value(&report->json))
        abort();
    summary_write(span_of_buffer(&report->json), &text);
    sarif_write(span_of_buffer(&report->json), &sources, &sarif);
    page_write(report, &sources, &page);
    if (!scan_value(&sarif) || strstr(buffer_string(&page), "<x"))
        abort();
    buffer_free(&text);
    buffer_free(&sarif);
    buffer_free(&page);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    if (!folder.data && (!file_make_temporary_folder(&folder, &err) || atexit(remove_folder) != 0))
        abort();
    static const char usual[] = "kind:r* kernel:k\nfile:a/*.cu:7\n";
    struct suppressions suppressions = {0};
    if (!suppressions_read(&suppressions, fuzz_file(data, size), &err)) {
        suppressions_free(&suppressions);
        suppressions_read(&suppressions, fuzz_file((const uint8_t *)usual, strlen(usual)), &err);
    }

    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/kernel_123456789abc_iter0_k_hang.json", buffer_string(&folder));
    struct run_report report;
    if (!file_replace(path, data, size, &err) ||
        !run_report_read(&report, folder.data, &suppressions, &err))
        abort();
    check_views(&report);
    run_report_free(&report);
    suppressions_free(&suppressions);
    return 0;
}
