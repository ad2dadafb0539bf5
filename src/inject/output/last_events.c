#include "inject/output/last_events.h"

#include <stdlib.h>

enum {
    LEAST_KEPT_BYTES = 8 << 10,
};

struct last_events {
    struct buffer older;
    struct buffer newer;
};

static void forget(struct last_events *last)
{
    if (!last)
        return;
    buffer_free(&last->older);
    buffer_free(&last->newer);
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
    if (last->newer.size >= LEAST_KEPT_BYTES) {
        struct buffer emptied = last->older;
        emptied.size = 0;
        *last = (struct last_events){last->newer, emptied};
    }
    buffer_append(&last->newer, delivery->events, delivery->word_count * sizeof(uint32_t));
}

void last_events_copy(const struct id_map *warps, uint32_t warp, struct buffer *events)
{
    const struct last_events *last = id_map_get(warps, warp);
    events->size = 0;
    if (last->older.size > 0)
        buffer_append(events, last->older.data, last->older.size);
    if (last->newer.size > 0)
        buffer_append(events, last->newer.data, last->newer.size);
}

void last_events_free(struct id_map *warps)
{
    for (size_t i = 0; i < warps->capacity; i++)
        forget(warps->slots[i].value);
    id_map_free(warps);
}
