#include "run/absent_ranks.h"

#include "base/util.h"

#include <inttypes.h>

enum {
    LONGEST_LIST = 200,
};

struct starter {
    uint64_t started;
    uint64_t present;
};

bool rank_census_add(struct rank_census *census, const struct job *job)
{
    if (job->rank == NO_RANK)
        return true;
    census->world_size = max_u64(census->world_size, job->world_size);
    census->starters.item_size = sizeof(struct starter);
    uint64_t pair[] = {job->starter, (uint64_t)job->rank};
    size_t known = census->started.count;
    struct starter *starter = dictionary_add(&census->starters, KEY_OF(job->starter));
    if (!starter || !dictionary_add(&census->started, KEY_OF(pair)))
        return false;
    starter->started = max_u64(starter->started, job->local_size);
    starter->present += census->started.count - known;
    return array_push(&census->ranks, (uint64_t)job->rank);
}

static int in_order(const void *left, const void *right)
{
    return compare_u64(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Returns how many there are. */
static uint64_t list_absent(struct rank_census *census, struct buffer *list)
{
    array_sort(&census->ranks, in_order);
    uint64_t count = 0, next = 0;
    for (size_t i = 0; i <= census->ranks.count && next < census->world_size; i++) {
        uint64_t end = min_u64(i < census->ranks.count ? census->ranks.items[i] : UINT64_MAX,
                               census->world_size);
        if (end > next) {
            buffer_printf(list, "%s%" PRIu64, count > 0 ? ", " : "", next);
            if (end - next > 1)
                buffer_printf(list, "-%" PRIu64, end - 1);
            count += end - next;
        }
        next = end + 1;
    }
    return count;
}

void rank_census_tell(struct rank_census *census, const char *folder, struct run *run)
{
    uint64_t asked = 0;
    for (size_t i = 0; i < census->starters.count; i++) {
        const struct starter *starter = dictionary_item(&census->starters, i);
        asked += starter->started - min_u64(starter->started, starter->present);
    }
    struct buffer list = {0};
    uint64_t count = list_absent(census, &list);
    struct error text;
    error_set(&text, "%s has nothing from rank%s %.*s%s of the job's %" PRIu64, folder,
              plural_s(count), LONGEST_LIST, buffer_string(&list),
              list.size > LONGEST_LIST ? "..." : "", census->world_size);
    if (count > 0 && asked > 0)
        omissions_add(&run->omissions, "%s, though a traced launcher started %" PRIu64 " of them",
                      text.message, min_u64(asked, count));
    else if (count > 0)
        messages_add(&run->notes, "%s", text.message);
    buffer_free(&list);
}

void rank_census_free(struct rank_census *census)
{
    array_free(&census->ranks);
    dictionary_free(&census->starters);
    dictionary_free(&census->started);
}
