/* The VLIW SIMD machine: cores that run one program in lockstep, over one memory. */
#pragma once

#include "vliw/program.h"

enum {
    VLIW_DEFAULT_SCRATCH = 1536,
    VLIW_MAX_SCRATCH = 1 << 20,
    VLIW_MAX_CORES = 256,
};

/* The values are those of Python's CoreState. */
enum vliw_core_state {
    VLIW_RUNNING = 1,
    VLIW_PAUSED,
    VLIW_STOPPED,
};

struct vliw_words {
    uint32_t *data;
    size_t count;
};

struct vliw_core {
    uint32_t id;
    enum vliw_core_state state;
    uint64_t pc;
    struct vliw_words scratch;
    ARRAY(uint32_t) trace_buf;
    uint64_t issued[VLIW_PORTS + 1]; /* slots executed on each port, then on none */
};

/* Held back until its bundle ends. */
struct vliw_write {
    uint32_t *target;
    uint32_t count; /* 1 or VLIW_LANES */
    bool is_to_memory;
    uint32_t words[VLIW_LANES];
};

/* A bundle that has just run. One that faulted ends at the guilty slot, and wrote nothing. */
struct vliw_executed {
    const struct vliw_core *core;
    uint64_t cycle;
    const struct vliw_slot *slots;
    size_t slot_count;
    const struct vliw_write *writes;
    size_t write_count;
};

struct vliw_fault {
    enum vliw_fault_kind kind;
    uint32_t core;
    size_t bundle;
    struct vliw_slot slot;
    struct error cause; /* without the place */
};

struct vliw_machine {
    struct vliw_program *program;
    struct vliw_words memory;
    struct vliw_core *cores;
    size_t core_count;
    uint64_t cycle;
    bool enable_pause;
    bool enable_debug;

    void (*observe)(void *observer, const struct vliw_executed *executed); /* may be NULL */
    void *observer;

    struct vliw_fault fault; /* after VLIW_FAULTED */
};

enum vliw_outcome {
    VLIW_AT_REST, /* every core is paused or stopped */
    VLIW_OUT_OF_CYCLES,
    VLIW_FAULTED,
    VLIW_ABANDONED, /* by the program's build_on_demand */
};

/* Zeroed. `vliw_machine_free` frees those that a machine holds. */
bool vliw_words_allocate(struct vliw_words *words, size_t count);

/* Adds running cores with zeroed scratch to a machine that has none. */
bool vliw_machine_add_cores(struct vliw_machine *machine, size_t count, size_t scratch_size);

void vliw_machine_free(struct vliw_machine *machine);

/* Makes paused cores run again, and says whether there were any. */
bool vliw_resume(struct vliw_machine *machine);

/* Runs until no core is running, but never lets `cycle` pass the limit. May be called again. */
enum vliw_outcome vliw_run(struct vliw_machine *machine, uint64_t cycle_limit);

/* Executes a bundle that is built, without advancing the pc or the cycle. False on a fault. */
bool vliw_step(struct vliw_machine *machine, struct vliw_core *core, size_t index);

/* The short cut that vliw_run takes with one core and no observer. It returns as soon as anything
   but executing the next bundle is due. False on a fault. */
bool vliw_sprint(struct vliw_machine *machine, uint64_t cycle_limit);

/* Appends the fault's place and cause. */
void vliw_describe_fault(struct buffer *out, const struct vliw_machine *machine);
