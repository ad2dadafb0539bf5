/* The end of each running warp's events, in bounded memory: a map from warps' numbers. */
#pragma once

#include "base/id_map.h"
#include "inject/channel/channel.h"
#include "trace/wire.h"

/* Keeps the delivery's events, or forgets a warp that has ended. */
void last_events_add(struct id_map *warps, const struct delivery *delivery);

/* Replaces the content of `events` with what is kept of the warp. */
void last_events_copy(const struct id_map *warps, uint32_t warp, struct event_words *events);

void last_events_free(struct id_map *warps);
