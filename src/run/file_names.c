#include "run/file_names.h"

#include "base/util.h"

#include <fnmatch.h>

#define DIGITS_2 "[0-9][0-9]"
#define TIME DIGITS_2 DIGITS_2 DIGITS_2 DIGITS_2 "_" DIGITS_2 DIGITS_2 DIGITS_2

enum {
    /* A checksum has 16, less its leading zeros. `kernel_add_v2.cubin` has 3. */
    FEWEST_CHECKSUM_DIGITS = 8,
};

static const struct {
    const char *pattern;
    enum run_file kind;
} process_files[] = {
    {MAIN_LOG_PREFIX TIME "*.log", RUN_FILE_MAIN_LOG},
    {MANIFEST_PREFIX TIME "_*.jsonl", RUN_FILE_MANIFEST},
    {COUNTS_PREFIX TIME "_*.jsonl", RUN_FILE_COUNTS},
    {JOURNAL_PREFIX TIME "_*[0-9]", RUN_FILE_JOURNAL},
    {LOST_LINES_PREFIX TIME "_*[0-9]", RUN_FILE_LOST_LINES},
    {"cutracer_kernel_events_" TIME ".ndjson", RUN_FILE_OTHER},
    {"kernel_events_" TIME ".ndjson", RUN_FILE_OTHER},
};

/* What follows a launch's base name. */
static const char *const launch_suffixes[] = {
    ".ndjson",         ".ndjson.zst",     ".log",         ".clp",         ".cutrace",
    "_hist.csv",       "_hang.json",      "_memory.json", "_tma.json",    "_mma.json",
    "_first_nan.json", "_data_race.json", "_fault.json",  "_bounds.json",
};

/* Returns how many digits the checksum has, or 0. */
static size_t take_checksum(struct span *rest)
{
    if (!span_take(rest, "kernel_"))
        return 0;
    size_t digits = strspn(rest->text, "0123456789abcdef");
    *rest = span_between(rest->text + digits, span_end(*rest));
    return span_take(rest, "_") ? digits : 0;
}

static bool take_iteration(struct span *rest)
{
    uint64_t number;
    return span_take(rest, "iter") && span_take_number(rest, 10, &number) && span_take(rest, "_");
}

/* A kernel's name has none of the marks that people add to name a copy. */
static bool is_kernel_name_and(struct span rest, const char *suffix)
{
    return span_ends_with(rest, suffix) && strcspn(rest.text, ". -") >= rest.size - strlen(suffix);
}

enum run_file run_file_of(const char *name)
{
    struct span rest = span_of(name);
    if (take_checksum(&rest) < FEWEST_CHECKSUM_DIGITS) {
        for (size_t i = 0; i < COUNT_OF(process_files); i++) {
            if (fnmatch(process_files[i].pattern, name, 0) == 0)
                return process_files[i].kind;
        }
        return RUN_FILE_NONE;
    }
    if (is_kernel_name_and(rest, "_profile.json"))
        return RUN_FILE_PROFILE;
    bool is_ours = is_kernel_name_and(rest, ".cubin");
    bool is_of_launch = take_iteration(&rest);
    for (size_t i = 0; is_of_launch && i < COUNT_OF(launch_suffixes); i++)
        is_ours |= is_kernel_name_and(rest, launch_suffixes[i]);
    return is_ours ? RUN_FILE_OTHER : RUN_FILE_NONE;
}

bool is_process_folder_name(const char *name)
{
    struct span rest = span_of(name);
    uint64_t number;
    if (span_take(&rest, "rank"))
        return span_number(rest, 10, &number);
    return span_take(&rest, "pid") && span_take_number(&rest, 10, &number) &&
           (rest.size == 0 || (span_take(&rest, "_") && span_number(rest, 10, &number)));
}

struct span launch_prefix_of(const char *name)
{
    struct span rest = span_of(name);
    bool is_of_launch = take_checksum(&rest) > 0 && take_iteration(&rest);
    return is_of_launch ? span_between(name, rest.text) : (struct span){0};
}
