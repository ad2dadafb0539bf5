/* Merges findings that have one cause. */
#pragma once

#include "analysis/findings_file.h"
#include "report/suppressions.h"
#include "run/run.h"

/* The launch that some findings are of. Any pointer but the first two may be NULL. */
struct found_in {
    const struct run_folder *process;
    const char *kernel; /* its short name */
    const char *analysis;
    const char *unmangled_name, *mangled_name;
    const struct logged_launch *launch;
    uint64_t launch_id; /* UINT64_MAX if it is not known */
    uint64_t repeats;   /* other launches that had the same findings, and left no report */
    struct span base;   /* the path of its files in the run's folder, less their suffix */
};

/* Start from zeros, but for `suppressions`. A failed allocation sticks. */
struct causes {
    struct suppressions *suppressions;
    struct dictionary by_key;
    uint64_t serial;                           /* of the latest causes_add */
    size_t counts[SEVERITY_COUNT], suppressed; /* set by causes_put */
    bool failed;
};

/* `findings` are the items of an array. Of notes, it keeps only the pairs of accesses that could
 * not be judged, and the NaNs that are passed on. */
void causes_add(struct causes *causes, struct span findings, const struct found_in *in);

/* Adds `findings` and `suppressed` to an open object. What only passes on a NaN is folded under its
   source. */
void causes_put(struct causes *causes, struct buffer *json);
void causes_free(struct causes *causes);
