#include "analysis/race/shards.h"

#include "analysis/race/conflicts.h"
#include "base/util.h"
#include "base/workers.h"

#include <stdlib.h>

enum {
    RECORDS_ALONE = 1 << 15, /* a launch with no more is not worth the threads */
    PARCEL_BYTES = 128 << 10,
    QUEUED_PARCELS = 16,
};

struct shard {
    struct replay *replay;
    struct buffer filling; /* entries, as the caller adds them */
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock;
    pthread_cond_t has_changed;
    struct buffer queued[QUEUED_PARCELS];
    unsigned first_queued;
    unsigned queued_count;
    bool is_last;
};

static void run_parcel(struct replay *replay, struct buffer *parcel)
{
    for (size_t at = 0; at < parcel->size;) {
        const struct entry *entry = (const struct entry *)(parcel->data + at);
        replay_add(replay, entry, entry + 1);
        at += entry->size;
    }
    replay->failed |= parcel->failed;
    buffer_free(parcel);
}

static void *work(void *argument)
{
    struct shard *shard = argument;
    pthread_mutex_lock(&shard->lock);
    while (shard->queued_count || !shard->is_last) {
        if (!shard->queued_count) {
            pthread_cond_wait(&shard->has_changed, &shard->lock);
            continue;
        }
        struct buffer parcel = shard->queued[shard->first_queued];
        shard->first_queued = (shard->first_queued + 1) % QUEUED_PARCELS;
        shard->queued_count--;
        pthread_cond_signal(&shard->has_changed);
        pthread_mutex_unlock(&shard->lock);
        run_parcel(shard->replay, &parcel);
        pthread_mutex_lock(&shard->lock);
    }
    pthread_mutex_unlock(&shard->lock);
    return NULL;
}

static void hand_over(struct shard *shard, bool is_last)
{
    if (!shard->has_thread) {
        run_parcel(shard->replay, &shard->filling);
        return;
    }
    pthread_mutex_lock(&shard->lock);
    while (shard->queued_count == QUEUED_PARCELS)
        pthread_cond_wait(&shard->has_changed, &shard->lock);
    shard->queued[(shard->first_queued + shard->queued_count++) % QUEUED_PARCELS] = shard->filling;
    shard->is_last = is_last;
    pthread_cond_signal(&shard->has_changed);
    pthread_mutex_unlock(&shard->lock);
    shard->filling = (struct buffer){0};
}

static struct replay *fork_replay(const struct replay *whole, unsigned count)
{
    struct replay *part = malloc(sizeof *part);
    uint32_t *barrier_warps = calloc(whole->program.count + 1, sizeof *barrier_warps);
    if (!part || !barrier_warps) {
        free(part);
        free(barrier_warps);
        return NULL;
    }
    *part = *whole;
    part->clusters = part->conflicts = part->suspects = (struct id_map){0};
    part->barrier_warps = barrier_warps;
    part->accesses = part->partial_checks = part->started_blocks = part->unsure_clusters = 0;
    part->parts = count;
    return part;
}

/* Takes every `count`th cluster. The map of `from` is then good only for this and for freeing. */
static void move_clusters(struct replay *from, struct replay *to, unsigned index, unsigned count)
{
    for (size_t i = 0; i < from->clusters.capacity; i++) {
        struct cluster *cluster = from->clusters.slots[i].value;
        if (!cluster || cluster->number % count != index)
            continue;
        from->clusters.slots[i].value = NULL;
        cluster->replay = to;
        if (!id_map_put(&to->clusters, cluster->number, cluster)) {
            to->failed = true;
            cluster_free(cluster);
        }
    }
}

static void merge_replay(struct replay *whole, struct replay *part)
{
    move_clusters(part, whole, 0, 1);
    id_map_free(&part->clusters);
    conflicts_merge(whole, part);
    for (size_t i = 0; i < whole->program.count; i++)
        whole->barrier_warps[i] |= part->barrier_warps[i];
    if (part->partial_checks &&
        (!whole->partial_checks || part->first_partial < whole->first_partial))
        whole->first_partial = part->first_partial;
    if (!whole->unsure_clusters)
        whole->first_unsure = part->first_unsure;
    whole->accesses += part->accesses;
    whole->partial_checks += part->partial_checks;
    whole->started_blocks += part->started_blocks;
    whole->unsure_clusters += part->unsure_clusters;
    whole->first_unfollowed = (uint32_t)min_u64(whole->first_unfollowed, part->first_unfollowed);
    whole->first_merged = (uint32_t)min_u64(whole->first_merged, part->first_merged);
    whole->has_cut_cluster |= part->has_cut_cluster;
    whole->failed |= part->failed;
    free(part->barrier_warps);
    free(part);
}

/* Following malloc changes the program as the replay goes, so such a kernel keeps to one thread. */
static void split(struct shards *shards)
{
    struct replay *whole = shards->whole;
    double clusters = volume_of(whole->launch->grid) / whole->cluster_blocks;
    unsigned count = clusters < workers_limit() ? (unsigned)clusters : workers_limit();
    if (count < 2 || whole->program.allocates || !global_memory_share(whole->global))
        return;
    shards->items = calloc(count, sizeof *shards->items);
    for (; shards->items && shards->count < count; shards->count++) {
        struct replay *part = fork_replay(whole, count);
        if (!part) {
            whole->failed = true;
            return;
        }
        shards->items[shards->count] = (struct shard){part, .lock = PTHREAD_MUTEX_INITIALIZER,
                                                      .has_changed = PTHREAD_COND_INITIALIZER};
    }
    if (!shards->items)
        return;
    for (unsigned i = 0; i < count; i++)
        move_clusters(whole, shards->items[i].replay, i, count);
    id_map_free(&whole->clusters);
    struct error ignored;
    for (struct shard *each = shards->items; each < shards->items + count; each++)
        each->has_thread = thread_start(&each->thread, "cutracer-race", work, each, &ignored);
}

void shards_add(struct shards *shards, const struct record *record)
{
    if (++shards->records == RECORDS_ALONE)
        split(shards);
    struct entry entry;
    if (shards->whole->failed || !replay_make_entry(shards->whole, record, &entry))
        return;
    if (!shards->items) {
        replay_add(shards->whole, &entry, &record->registers);
        return;
    }
    struct shard *shard = &shards->items[entry.cluster % shards->count];
    if (!shard->filling.data)
        buffer_reserve(&shard->filling, PARCEL_BYTES);
    entry_append(&shard->filling, &entry, &record->registers);
    if (shard->filling.size + sizeof entry + sizeof *record > PARCEL_BYTES)
        hand_over(shard, false);
}

void shards_join(struct shards *shards)
{
    for (unsigned i = 0; i < shards->count; i++)
        hand_over(&shards->items[i], true);
    for (unsigned i = 0; i < shards->count; i++) {
        if (shards->items[i].has_thread)
            pthread_join(shards->items[i].thread, NULL);
        merge_replay(shards->whole, shards->items[i].replay);
    }
    free(shards->items);
    *shards = (struct shards){.whole = shards->whole};
}
