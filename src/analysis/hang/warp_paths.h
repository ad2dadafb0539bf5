/* Where each warp of a launch has lately been, and where those that have ended left. */
#pragma once

#include "base/id_map.h"
#include "base/ring.h"
#include "code/decoded.h"
#include "code/grid.h"

struct path_step {
    uint32_t opcode_id;
    uint32_t lanes;
    uint32_t state; /* a hash of what the instruction was given */
};

struct warp_path {
    uint32_t warp;
    uint32_t exited_lanes;
    uint64_t last_heard; /* its last record's timestamp */
    struct ring steps;   /* struct path_step */
    struct ring accesses;
    bool is_sparse; /* see warp_paths_add_sparse */

    /* Lanes whose last instruction waits for a named or cluster barrier. */
    uint32_t blocked_lanes;
    uint32_t blocked_at;
    uint32_t barrier;
    uint32_t barrier_threads;
};

struct warp_paths {
    const struct trace_launch *launch;
    struct decoded code;
    struct warp_path blank;   /* what a warp starts from */
    struct id_map live;       /* struct warp_path */
    struct id_map exits;      /* the opcode_id of a warp's last EXIT, plus one */
    struct id_map ended;      /* the paths of the last warps to end */
    struct ring ended_order;  /* their numbers; the caller may raise its limit from 0 */
    struct id_map sure_steps; /* by opcode_id: how many come just before it, plus one */
    uint32_t *pcs;            /* by opcode_id, of those that ran */
    uint64_t launch_id;
    enum mode step_type; /* the records that stand for instructions */
    bool failed;         /* memory ran out */
};

/* `accesses` is an empty ring, of whatever the caller keeps for each warp. */
void warp_paths_init(struct warp_paths *paths, const struct trace_launch *launch, size_t step_limit,
                     struct ring accesses);
void warp_paths_free(struct warp_paths *paths);

/* Returns the record's warp; NULL if that has now ended, or the record lies outside the kernel. */
struct warp_path *warp_paths_add(struct warp_paths *paths, const struct record *record);

/* For a warp that sends only a few records. Its path gains the record's instruction, after the few
   that must have run just before it. That of a traced warp is only returned. NULL if it has ended.
 */
struct warp_path *warp_paths_add_sparse(struct warp_paths *paths, const struct record *record);

/* False if the warp has not ended. */
bool warp_paths_exit(const struct warp_paths *paths, uint32_t warp, uint32_t *opcode_id);

ARRAY_TYPE(warp_list, uint32_t);

/* Adds the keys of `warps`, and sorts the whole list. */
void warp_paths_list(const struct id_map *warps, struct warp_list *numbers);

/* The loop that a path ends in. */
struct loop {
    size_t length;  /* the newest steps, which hold all of it; 0 if there is no such loop */
    size_t repeats; /* the passes that the path still shows */
    bool changes;
};

/* The loop whose instructions are given the same values in every pass. */
struct loop warp_path_loop(const struct warp_path *path);

/* The loop that runs the same instructions, whatever their values. */
struct loop warp_path_changing_loop(const struct warp_path *path);

static inline const struct path_step *warp_path_step(const struct warp_path *path, size_t age)
{
    return ring_at(&path->steps, age);
}
