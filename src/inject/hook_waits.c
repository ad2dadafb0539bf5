/* Python's multiprocessing, among others, ends a forked worker with _exit. */
#include "inject/hooks.h"

#include "base/file.h"
#include "inject/context.h"
#include "inject/profiles.h"

#include <stdlib.h>
#include <string.h>

enum {
    FORKED_WITHOUT_EXEC = 0x40, /* PF_FORKNOEXEC, in the kernel's flags for a process */
    FLAGS_FIELD = 7,            /* of /proc/self/stat, counted from the one after the name */
    STAT_LIMIT = 4096,
};

bool process_may_skip_exit(void)
{
    struct buffer stat = {0};
    struct error ignored;
    file_read("/proc/self/stat", STAT_LIMIT, &stat, &ignored);
    const char *field = strrchr(buffer_string(&stat), ')');
    for (int i = 0; field && i < FLAGS_FIELD; i++)
        field = strchr(field + 1, ' ');
    bool was_forked = field && strtoul(field, NULL, 10) & FORKED_WITHOUT_EXEC;
    buffer_free(&stat);
    return was_forked;
}

static void write_out(const struct call *call)
{
    (void)call;
    contexts_flush();
    outputs_wait();
    profiles_save(false);
}

const struct hook wait_hooks[] = {
    {CALL_ID(cuCtxSynchronize), NULL, write_out},
    {CALL_ID(cuCtxSynchronize_v2), NULL, write_out},
    {CALL_ID(cuStreamSynchronize), NULL, write_out},
    {CALL_ID(cuStreamSynchronize_ptsz), NULL, write_out},
    {CALL_ID(cuEventSynchronize), NULL, write_out},
    {CALL_ID(cuMemcpyDtoH_v2), NULL, write_out},
    {CALL_ID(cuMemcpyDtoH_v2_ptds), NULL, write_out},
    {0},
};
