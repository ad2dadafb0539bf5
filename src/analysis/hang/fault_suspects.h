/* Finds the access or trap that stopped a launch among its warps' last records.
 *
 * A record is sent ahead of its instruction, and a warp runs on for a while after a bad access, so
 * the last record proves nothing. Only an address that cannot be right is blamed. */
#pragma once

#include "analysis/hang/allocations.h"
#include "analysis/hang/explanation.h"

enum flaw {
    FLAW_UNMAPPED,
    FLAW_MISALIGNED,
    FLAW_OUTSIDE_SHARED,
    FLAW_TRAP,
    FLAW_BETWEEN_ALLOCATIONS, /* from here on, nothing is proved */
    FLAW_CALL,
    FLAW_UNKNOWN,
};

struct access {
    uint64_t step; /* how many the warp had taken by then */
    uint64_t addresses[WARP_LANES];
    uint32_t opcode_id;
    uint32_t lanes;
    uint32_t pointer_lanes; /* those whose address must lie in an allocation */
    uint8_t space;
    uint8_t size;
};

struct suspect_key {
    uint32_t flaw;
    uint32_t opcode_id;
};

/* The details are those of the first warp. */
struct suspect {
    struct suspect_key key;
    struct number_set warps;
    const struct warp_path *path;
    const struct access *access;
    uint32_t lanes;
    size_t age; /* of the guilty step */
};

struct recorder {
    struct warp_paths paths;
    unsigned operand; /* of the instruction that the next address record is for */
    struct allocation_list allocations;
};

/* These two are an analysis's `start` and `add`, whose state is a recorder. */
void *fault_recorder_new(const struct trace_launch *launch);
void fault_recorder_add(void *state, const struct record *record);

/* The most telling of the warp's last steps. */
struct suspect fault_judge_warp(struct warp_paths *paths, const struct launch_end *end,
                                const struct warp_path *path);
