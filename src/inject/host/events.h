/* Turns the program's driver calls into host events, for the analyses and the hang watchdog. */
#pragma once

#include "analysis/run.h"
#include "driver/hook.h"

/* The hooks that some kinds of event come from. A list of these ends with a row of zeros. */
struct host_source {
    uint32_t kinds; /* BIT(enum host_event_kind) */
    const struct hook *hooks;
};

extern const struct host_source stream_sources[];
extern const struct host_source memory_sources[];
extern const struct host_source transfer_sources[];

/* Starts the chosen analyses' states for the run. `listener`, which may be NULL, gets each event
   ahead of them, under no lock. */
void host_events_start(void (*listener)(const struct host_event *event));

struct run_states *host_run_states(void);

/* An event of the call's context and that stream, which is as the call's parameters have it. */
struct host_event host_event_of(const struct call *call, enum host_event_kind kind,
                                CUstream stream);

/* Numbers the event and hands it on, if some analysis needs its kind. */
void host_event_send(struct host_event *event);

/* For one of HOST_BLOCK_EVENTS. Its origin is the thread's line of Python. */
void host_send_block(enum host_event_kind kind, const void *address, uint64_t size);

uint64_t host_event_count(void);
struct moment host_now(void);

uint64_t host_number_launch(void);

/* A launch into such a stream only becomes a node, and counts when its graph is launched. */
bool stream_is_capturing(CUstream stream);

/* Whether the call has succeeded, and has not merely added a node to a graph. */
bool call_took_effect(const struct call *call, CUstream stream);
