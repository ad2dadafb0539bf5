#include "self_test/evidence.h"

#include "analysis/profile/profile_file.h"
#include "self_test/kernels.h"
#include "self_test/records.h"
#include "trace/reader.h"

#include <glob.h>
#include <inttypes.h>
#include <stdlib.h>

static bool check_records(struct tally *tally, struct trace_reader *reader, struct error *err)
{
    const struct record *record;
    enum read_result result;
    while ((result = trace_reader_next_record(reader, &record, err)) == READ_ENTRY) {
        const struct trace_kernel *kernel = trace_reader_launch(reader)->kernel;
        const char *sass = kernel->instructions[record->opcode_id].sass;
        if (!tally_add(tally, record, sass ? sass : "", err))
            return false;
    }
    if (result == READ_END && trace_reader_incomplete(reader))
        return fail(err, "its trace is incomplete: %s", trace_reader_incomplete(reader));
    return result == READ_END && tally_finish(tally, err);
}

static bool check_trace(enum check_id check, enum test_kernel_id kernel, const char *path,
                        struct error *err)
{
    struct tally tally = {check, kernel, .answers = 0};
    struct trace_reader *reader = trace_reader_open(path, NULL, err);
    bool ok = reader && check_records(&tally, reader, err);
    trace_reader_close(reader);
    return ok;
}

static bool check_count(const struct profile *profile, const char *mnemonic, uint64_t wanted,
                        struct error *err)
{
    uint64_t threads = 0;
    uint64_t warps = 0;
    for (size_t i = 0; i < profile->row_count; i++) {
        if (strstr(profile->rows[i].sass, mnemonic)) {
            threads += profile->rows[i].threads;
            warps += profile->rows[i].warps;
        }
    }
    if (threads != wanted || warps > threads || warps * WARP_LANES < threads)
        return fail(err,
                    "%s is counted for %" PRIu64 " threads in %" PRIu64 " warps, not for %" PRIu64
                    " threads",
                    mnemonic, threads, warps, wanted);
    return true;
}

static bool check_profile(enum test_kernel_id kernel, const char *path, struct error *err)
{
    uint64_t trips = 0;
    for (uint32_t thread = 0; thread < TEST_THREADS; thread++)
        trips += paths_trips(thread);

    struct profile_file file = {0};
    bool ok = profile_file_read(&file, path, err);
    if (ok && file.profile.incomplete)
        ok = fail(err, "its counts are incomplete: %s", file.profile.incomplete);
    ok = ok && check_count(&file.profile, "STG", TEST_THREADS, err) &&
         (kernel != KERNEL_PATHS || check_count(&file.profile, "LDG", trips, err));
    profile_file_free(&file);
    return ok;
}

/* A driver that hides function pointers has their kernels declined, which does no harm. */
static bool must_be_traced(enum check_id check, enum test_kernel_id kernel, const char *printed)
{
    if (kernel == KERNEL_ASYNC_MMAS)
        return strstr(printed, ASYNC_MMAS_LINE) != NULL;
    return check == CHECK_TMA ? kernel == KERNEL_TILES
                              : test_kernels[kernel].module == MODULE_PLAIN;
}

static enum verdict judge_kernel(enum check_id check, enum test_kernel_id kernel,
                                 const char *folder, const char *printed, struct error *cause)
{
    struct buffer pattern = {0};
    buffer_printf(&pattern, "%s/{,rank*/}kernel_*_%s%s", folder, test_kernels[kernel].name,
                  check == CHECK_COUNTS ? "_profile.json" : ".cutrace");
    glob_t found;
    enum verdict verdict =
        must_be_traced(check, kernel, printed) ? VERDICT_IS_UNKNOWN : VERDICT_IS_PASS;
    error_set(cause, "it was not traced");
    if (glob(buffer_string(&pattern), GLOB_BRACE, NULL, &found) == 0) {
        bool ok = check == CHECK_COUNTS ? check_profile(kernel, found.gl_pathv[0], cause)
                                        : check_trace(check, kernel, found.gl_pathv[0], cause);
        verdict = ok ? VERDICT_IS_PASS : VERDICT_IS_FAILURE;
    }
    globfree(&found);
    buffer_free(&pattern);
    return verdict;
}

/* Other work on the GPU can delay any thread, so only too few delayed threads is a failure. */
static enum verdict judge_delays(enum check_id check, const char *printed, struct error *cause)
{
    const char *label = strstr(printed, DELAYED_THREADS_LABEL);
    unsigned long delayed = label ? strtoul(label + strlen(DELAYED_THREADS_LABEL), NULL, 10) : 0;
    unsigned wanted = check == CHECK_CLUSTER_DELAYS ? TEST_THREADS / 2 : TEST_THREADS;
    if (delayed >= wanted)
        return VERDICT_IS_PASS;
    error_set(cause, "%lu threads were delayed, not %u", delayed, wanted);
    return VERDICT_IS_UNKNOWN;
}

enum verdict evidence_judge(enum check_id id, const char *folder, const char *printed,
                            struct error *cause)
{
    if (id == CHECK_DELAYS || id == CHECK_CLUSTER_DELAYS)
        return judge_delays(id, printed, cause);
    enum test_kernel_id end = id == CHECK_TORTURE ? KERNEL_COUNT : KERNEL_PRODUCTS;
    for (enum test_kernel_id kernel = 0; kernel < end; kernel++) {
        enum verdict verdict = judge_kernel(id, kernel, folder, printed, cause);
        if (verdict != VERDICT_IS_PASS) {
            error_prefix(cause, "kernel %s", test_kernels[kernel].name);
            return verdict;
        }
    }
    return VERDICT_IS_PASS;
}
