/* What the program has asked of the driver. An event is given on the thread that made the call, and
 * once that call has succeeded, unless its kind says otherwise. A call that is only captured into a
 * graph gives none. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum host_event_kind {
    HOST_LAUNCH,   /* before a selected launch is made: `launch_id` */
    HOST_WITHDRAW, /* that launch failed, or runs untraced: `launch_id` */
    HOST_SUBMIT,   /* a launch, a whole graph or a wait for the host is in the stream: `work` */
    HOST_COPY,     /* `transfer`; not for a graph's nodes, nor for cuMemcpy3DBatchAsync */
    HOST_FILL,     /* likewise, with nothing in `from`; also a write of one value */

    HOST_RECORD,       /* `marker` */
    HOST_STREAM_WAIT,  /* the stream waits for `marker` */
    HOST_SYNC_STREAM,  /* the host has waited for the stream, or found it idle: `began_after` */
    HOST_SYNC_MARKER,  /* likewise for `marker` */
    HOST_SYNC_CONTEXT, /* likewise for the context */
    HOST_STREAM_END,   /* these two come before the driver frees the handle */
    HOST_CONTEXT_END,

    HOST_ALLOCATE, /* `memory`: of the device, pinned, registered or imported */
    HOST_MAP,      /* `memory` now shows its handle's */
    /* Before the call, as another thread may have the address by its end. Only the end of a mapping
       has a size, which may span several. */
    HOST_FREE,
    HOST_CREATE, /* a handle of private memory, whose value may have been another's */
    HOST_SHARE,  /* another process or device can reach the range, or else the handle */

    /* These are of a pool within the program, and have no context. */
    HOST_TAKE_BLOCK,   /* `memory` is handed out, with its padding */
    HOST_SIZE_BLOCK,   /* so much of it was asked for */
    HOST_RETURN_BLOCK, /* only the address is given */
};

#define HOST_STREAM_EVENTS                                                                         \
    (BIT(HOST_LAUNCH) | BIT(HOST_WITHDRAW) | BIT(HOST_SUBMIT) | BIT(HOST_RECORD) |                 \
     BIT(HOST_STREAM_WAIT) | BIT(HOST_SYNC_STREAM) | BIT(HOST_SYNC_CONTEXT) |                      \
     BIT(HOST_STREAM_END) | BIT(HOST_CONTEXT_END))
#define HOST_TRANSFER_EVENTS (BIT(HOST_COPY) | BIT(HOST_FILL))
#define HOST_SHARING_EVENTS (BIT(HOST_MAP) | BIT(HOST_FREE) | BIT(HOST_CREATE) | BIT(HOST_SHARE))
#define HOST_ALLOCATION_EVENTS                                                                     \
    (BIT(HOST_ALLOCATE) | BIT(HOST_MAP) | BIT(HOST_FREE) | BIT(HOST_CONTEXT_END))
#define HOST_BLOCK_EVENTS (BIT(HOST_TAKE_BLOCK) | BIT(HOST_SIZE_BLOCK) | BIT(HOST_RETURN_BLOCK))

/* What one call has put in a stream. */
struct host_work {
    const uint64_t *selected; /* the ids of launches, those that were withdrawn included */
    size_t selected_count;
    bool has_untraced;    /* a kernel, or something that waits for the host */
    bool has_branches;    /* its parts may run side by side */
    bool is_programmatic; /* it may start before the stream's last kernel has ended */
};

/* Layers of rows of bytes. The address of a CUDA array is 0. */
struct host_box {
    uint64_t address;
    uint64_t width, height, depth;
    uint64_t row_pitch, layer_pitch;
    bool is_device; /* the call says so; one that takes any address does not */
};

struct host_memory {
    uint64_t address;
    uint64_t size;
    uint64_t handle; /* a CUmemGenericAllocationHandle, or 0 */
};

/* Handles are the driver's, which reuses them. Pointers last only as long as the event. */
struct host_event {
    enum host_event_kind kind;
    uint64_t number;      /* from 1 */
    uint64_t next_launch; /* the id that the next launch gets */
    uint64_t context;
    /* 0 and CU_STREAM_LEGACY are the context's own, and CU_STREAM_PER_THREAD is the thread's. */
    uint64_t stream;
    bool is_async; /* a transfer, allocation or free that only takes its place in the stream */

    uint32_t origin;      /* with HOST_BLOCK_EVENTS, of an event of memory; or 0 */
    uint64_t marker;      /* a CUevent */
    uint64_t began_after; /* a wait proves the end only of events up to this number */
    union {
        uint64_t launch_id;
        struct host_work work;
        struct {
            struct host_box to, from;
        } transfer;
        struct host_memory memory;
    };
};
