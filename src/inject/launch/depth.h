/* Under the checks: which launches get the deep twin, and in which of their blocks. */
#pragma once

#include "base/range.h"
#include "inject/hang/checked_launch.h"

struct depth {
    bool is_deep;
    bool is_sampled; /* so only `ctas` are traced */
    bool is_first_of_shape;
    struct range ctas;
};

/* Counts the launch's shape if it is new. */
struct depth depth_choose(const struct trace_launch *launch, bool can_be_deep);

/* A context's words for the marks of its sampled launches. They are never freed. */
struct end_marks {
    _Atomic uint32_t *words;
    CUdeviceptr address;
    atomic_uint last_value;
};

/* In the current context. */
bool end_marks_create(struct end_marks *marks, struct error *err);
struct end_mark end_marks_take(struct end_marks *marks);

/* Just after the launch. Accepts zeros. */
void end_mark_queue(struct end_mark mark, CUstream stream);
