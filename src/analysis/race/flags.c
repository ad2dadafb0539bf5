#include "analysis/race/flags.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_LOG_BYTES = 256 << 20,
    MAX_STEPS = 50 * 1000 * 1000,
    WRITE_BYTES = 160, /* roughly, with its share of the maps */
};

struct flag_write {
    struct flag_access access;
    bool is_repeated; /* another write left the same value */
    size_t fenced;    /* in words, within its cluster's `clocks` */
};

struct flag {
    struct id_map by_value; /* struct flag_write */
    uint32_t total_added;
    bool has_unknown_write;
    bool has_other_than_add;
};

struct flag_user {
    ARRAY(struct flag_access) reads;
    ARRAY(struct flag_write) releases; /* the writes that follow a fence */
    ARRAY(uint32_t) clocks;
};

static void *find_or_add(struct flags *flags, struct id_map *map, uint64_t key, size_t size)
{
    void *value = id_map_obtain(map, key, size);
    flags->is_partial |= !value;
    return value;
}

static void count_bytes(struct flags *flags, bool were_stored, size_t size)
{
    flags->bytes += size;
    flags->is_partial |= !were_stored || flags->bytes > MAX_LOG_BYTES;
}

uint32_t flags_read(struct flags *flags, const struct flag_access *read)
{
    struct flag_user *user = find_or_add(flags, &flags->clusters, read->cluster, sizeof *user);
    if (flags->is_partial)
        return 1;
    const struct flag_access *reads = user->reads.items;
    uint32_t count = (uint32_t)user->reads.count;
    if (count > 0 && reads[count - 1].place == read->place && reads[count - 1].seen == read->seen)
        return count;
    count_bytes(flags, array_push(&user->reads, *read), sizeof *read);
    return count + 1;
}

static void note_value(struct flags *flags, const struct flag_access *write)
{
    struct flag *flag = find_or_add(flags, &flags->places, write->place, sizeof *flag);
    if (!flag)
        return;
    count_bytes(flags, true, WRITE_BYTES);
    flag->total_added += write->added;
    flag->has_other_than_add |= !write->adds;
    flag->has_unknown_write |= !write->knows_written;
    if (!write->knows_written)
        return;
    bool is_repeated = id_map_get(&flag->by_value, write->written);
    struct flag_write *known = find_or_add(flags, &flag->by_value, write->written, sizeof *known);
    if (known)
        *known = (struct flag_write){.access = *write, .is_repeated = is_repeated};
}

void flags_write(struct flags *flags, const struct flag_access *write, const uint32_t *fenced)
{
    if (flags->is_partial)
        return;
    note_value(flags, write);
    uint32_t any = 0;
    for (uint32_t agent = 0; agent < flags->width; agent++)
        any |= fenced[agent];
    struct flag_user *user = find_or_add(flags, &flags->clusters, write->cluster, sizeof *user);
    if (!any || !user)
        return;

    size_t words = 2 * (size_t)flags->width, size = words * sizeof *fenced;
    if (user->clocks.count == 0 ||
        memcmp(user->clocks.items + user->clocks.count - words, fenced, size) != 0) {
        count_bytes(flags, array_extend_to(&user->clocks, user->clocks.count + words), size);
        if (user->clocks.failed)
            return;
        memcpy(user->clocks.items + user->clocks.count - words, fenced, size);
    }
    struct flag_write release = {*write, .fenced = user->clocks.count - words};
    count_bytes(flags, array_push(&user->releases, release), sizeof release);
}

static bool can_step(struct flags *flags)
{
    return ++flags->steps < MAX_STEPS;
}

/* Follows the value back through the atomics that passed it on, while only one write fits. */
static bool observes(struct flags *flags, const struct flag_access *read,
                     const struct flag_access *write)
{
    const struct flag *flag = id_map_get(&flags->places, write->place);
    if (read->place != write->place || !read->knows_seen)
        return false;
    if (flag->has_unknown_write)
        return !flag->has_other_than_add && read->seen != 0 && read->seen == flag->total_added;

    uint32_t value = read->seen;
    for (size_t left = flag->by_value.count; left > 0 && can_step(flags); left--) {
        const struct flag_write *source = id_map_get(&flag->by_value, value);
        if (!source || source->is_repeated)
            return false;
        if (value == write->written)
            return true;
        if (!source->access.knows_seen)
            return false;
        value = source->access.seen;
    }
    return false;
}

enum order flags_order(struct flags *flags, const struct access *first, const struct access *second,
                       bool is_one_block)
{
    if (second->flag_reads == 0)
        return ORDER_NONE;
    if (flags->is_partial)
        return ORDER_POSSIBLE;
    const struct flag_user *writer = id_map_get(&flags->clusters, first->cluster);
    const struct flag_user *reader = id_map_get(&flags->clusters, second->cluster);
    if (!writer)
        return ORDER_NONE;

    const struct flag_write *releases = writer->releases.items;
    const struct flag_access *reads = reader->reads.items;
    const uint32_t *clocks = writer->clocks.items;
    size_t position = (is_one_block ? 0 : flags->width) + first->agent;
    enum order order = ORDER_NONE;
    /* The latest reads are the likeliest to have seen it. */
    for (size_t i = 0; i < writer->releases.count; i++) {
        if (!can_step(flags))
            return ORDER_POSSIBLE;
        if (clocks[releases[i].fenced + position] < first->clock)
            continue;
        order = ORDER_POSSIBLE;
        for (uint32_t read = second->flag_reads; read-- > 0 && can_step(flags);) {
            if (observes(flags, &reads[read], &releases[i].access))
                return ORDER_CERTAIN;
        }
    }
    return order;
}

void flags_free(struct flags *flags)
{
    for (size_t i = 0; i < flags->places.capacity; i++) {
        struct flag *flag = flags->places.slots[i].value;
        if (flag)
            id_map_free_values(&flag->by_value);
    }
    for (size_t i = 0; i < flags->clusters.capacity; i++) {
        struct flag_user *user = flags->clusters.slots[i].value;
        if (!user)
            continue;
        array_free(&user->reads);
        array_free(&user->releases);
        array_free(&user->clocks);
    }
    id_map_free_values(&flags->places);
    id_map_free_values(&flags->clusters);
}
