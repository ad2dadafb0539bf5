#include "delays/minimise.h"

#include "base/util.h"

const char *const strategy_names[] = {"linear", "bisect", NULL};

/* Tries only points [first, end), or all but those. If the race shows, the others stay off. */
static bool try_part(struct minimiser *m, size_t first, size_t end, bool keeps_part, bool *shows,
                     struct error *err)
{
    for (size_t i = 0; i < m->count; i++)
        m->points[i]->is_on = (i >= first && i < end) == keeps_part;
    bool ok = m->try_points(m->context, shows, err);

    size_t kept = 0;
    for (size_t i = 0; i < m->count; i++) {
        m->points[i]->is_on |= !ok || !*shows;
        if (m->points[i]->is_on)
            m->points[kept++] = m->points[i];
    }
    m->count = kept;
    return ok;
}

static bool minimise_linearly(struct minimiser *m, struct error *err)
{
    bool shows = false;
    for (size_t i = 0; i < m->count; i += !shows) {
        if (!try_part(m, i, i + 1, false, &shows, err))
            return false;
    }
    return true;
}

/* Stops at the first chunk with which, or without which, the race shows. */
static bool try_chunks(struct minimiser *m, size_t chunks, bool keeps_chunk, bool *shows,
                       struct error *err)
{
    for (size_t i = 0; i < chunks && !*shows; i++) {
        if (!try_part(m, m->count * i / chunks, m->count * (i + 1) / chunks, keeps_chunk, shows,
                      err))
            return false;
    }
    return true;
}

/* Zeller and Hildebrandt's ddmin. Of two chunks, each is the other's complement. */
static bool minimise_by_halves(struct minimiser *m, struct error *err)
{
    for (size_t chunks = 2; m->count > 1; chunks = min_u64(chunks, m->count)) {
        bool chunk_shows = false;
        bool complement_shows = false;
        if (!try_chunks(m, chunks, true, &chunk_shows, err) ||
            (!chunk_shows && chunks > 2 && !try_chunks(m, chunks, false, &complement_shows, err)))
            return false;

        if (chunk_shows)
            chunks = 2;
        else if (complement_shows)
            chunks--;
        else if (chunks < m->count)
            chunks *= 2;
        else
            break;
    }
    return true;
}

bool minimise(struct minimiser *minimiser, enum strategy strategy, struct error *err)
{
    return strategy == STRATEGY_LINEAR ? minimise_linearly(minimiser, err)
                                       : minimise_by_halves(minimiser, err);
}
