/* Puts the SMs' cycle counters on one axis.
 *
 * A counter is exact, but each SM has its own, its rate varies, and it wraps. The global timer is
 * shared, but coarse. So a line is fitted to the two, for each SM and each short window of time. */
#pragma once

#include "base/dictionary.h"
#include "trace/record.h"

/* Start from all zeros. */
struct clocks {
    struct dictionary windows;
    double usual_period; /* nanoseconds for each cycle */
};

/* False if memory runs out. */
bool clocks_add(struct clocks *clocks, const struct record_time *time);

/* After the last clocks_add. */
void clocks_fit(struct clocks *clocks);

/* When the probe of a record that was added began and ended, on the global timer's axis. */
struct probe_span {
    uint64_t arrival;
    uint64_t departure;
};

struct probe_span clocks_place(const struct clocks *clocks, const struct record_time *time);

/* The program's own cycles between two probes of a warp. */
uint64_t clocks_cycles_between(const struct clocks *clocks, const struct record_time *earlier,
                               const struct record_time *later);

void clocks_free(struct clocks *clocks);
