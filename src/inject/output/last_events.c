#include "inject/output/last_events.h"

#include <stdlib.h>

enum {
    LEAST_KEPT_WORDS = 2 << 10,
};

struct last_events {
    struct event_words older;
    struct event_words newer;
};

static void forget(struct last_events *last)
{
    if (!last)
        return;
    array_free(&last->older);
    array_free(&last->newer);
    free(last);
}

void last_events_add(struct id_map *warps, const struct delivery *delivery)
{
    if (delivery->warp_ended) {
        forget(id_map_remove(warps, delivery->warp));
        return;
    }
    struct last_events *last = id_map_obtain(warps, delivery->warp, sizeof *last);
    if (!last || delivery->word_count == 0)
        return;
    if (last->newer.count >= LEAST_KEPT_WORDS) {
        struct event_words emptied = last->older;
        emptied.count = 0;
        *last = (struct last_events){last->newer, emptied};
    }
    array_append(&last->newer, delivery->events, delivery->word_count);
}

void last_events_copy(const struct id_map *warps, uint32_t warp, struct event_words *events)
{
    const struct last_events *last = id_map_get(warps, warp);
    events->count = 0;
    array_append(events, last->older.items, last->older.count);
    array_append(events, last->newer.items, last->newer.count);
}

void last_events_free(struct id_map *warps)
{
    for (size_t i = 0; i < warps->capacity; i++)
        forget(warps->slots[i].value);
    id_map_free(warps);
}
