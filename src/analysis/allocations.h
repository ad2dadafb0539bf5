/* The program's allocations, from its host events: those that are live, and the last that it freed.
   Variables, the device's heap and a graph's own allocations are not among them. */
#pragma once

#include "analysis/host_event.h"
#include "base/array.h"

#define ALLOCATION_IS_LIVE UINT64_MAX

enum allocation_kind {
    ALLOCATION_PLAIN,
    ALLOCATION_MAPPED, /* those that touch are one range to the program */
    ALLOCATION_BLOCK,  /* a pool's, such as a tensor's storage, within one of the others */
};

struct allocation {
    uint64_t address;
    uint64_t size;         /* as it was asked for */
    uint64_t room;         /* with a pool's padding */
    uint64_t owner;        /* the context that it ends with, or 0 */
    uint64_t number;       /* of the event that made it */
    uint64_t first_launch; /* launches from this id on come after it was made */
    uint64_t end_launch;   /* likewise for its end, or ALLOCATION_IS_LIVE */
    uint64_t end_number;
    uint32_t origin; /* of these two events, or 0 */
    uint32_t end_origin;
    enum allocation_kind kind;
    bool has_blocks;
    /* A graph's pool gives a block to one tensor after another, and frameworks go on using such
       blocks after they have returned them. */
    bool serves_graph;
    bool is_graph_pool; /* a block of it was made while a graph was being captured */
};

ARRAY_TYPE(allocation_list, struct allocation);

struct allocation_log;

/* NULL if memory runs out. */
struct allocation_log *allocation_log_new(void);

/* Takes HOST_ALLOCATION_EVENTS and HOST_BLOCK_EVENTS, and ignores the others. */
void allocation_log_add(struct allocation_log *log, const struct host_event *event);

/* Appends those that were made before the launch; blocks only if `with_blocks`. */
void allocation_log_copy(const struct allocation_log *log, uint64_t launch_id, bool with_blocks,
                         struct allocation_list *list);

struct extent {
    uint64_t address;
    uint64_t size;
    bool is_whole_pool; /* so it holds blocks whose bounds it does not give */
};

/* The live memory that a pointer is to, or zeros. In a pool's free space, that is empty and starts
   at the pointer. Without `with_blocks`, it is the pool's whole allocation. */
struct extent allocation_log_find(const struct allocation_log *log, uint64_t pointer,
                                  bool with_blocks);

/* When a launch was captured. */
struct moment {
    uint64_t event_count;
    uint64_t next_launch;
};

/* The block that a graph's pointer was into at that moment, or zeros. From now on, its allocation
   serves a graph. */
struct extent allocation_log_lend(struct allocation_log *log, uint64_t pointer,
                                  struct moment moment);

/* Whether the pointer is into one of the last allocations that the driver has freed. */
bool allocation_log_was_freed(const struct allocation_log *log, uint64_t pointer);

/* The last one that held the address or had it in its padding, or NULL. */
const struct allocation *allocations_find_last(const struct allocation_list *list,
                                               uint64_t address);
