/* Reads the input as a histogram, as a log and as a Chrome trace. */
#include "../support/fuzz_file.h"

#include "proton/ipc.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = fuzz_file(data, size);
    struct error err;
    struct buffer csv = {0};

    struct dictionary totals = {0};
    if (histogram_csv_read(path, &totals, &err))
        ipc_append_totals(&totals, &csv);

    struct logged_launch launch = {.warps_per_cta = 2};
    launch_log_find(path, UINT64_C(0x4fd3fca4a47fc24), &launch, &err);

    struct proton_trace trace;
    struct messages warnings = {0};
    if (proton_trace_read(path, &trace, &err))
        ipc_append_merged(&trace, &totals, &launch, &csv, &warnings, &err);

    proton_trace_free(&trace);
    messages_free(&warnings);
    buffer_free(&launch.kernel_name);
    dictionary_free(&totals);
    buffer_free(&csv);
    return 0;
}
