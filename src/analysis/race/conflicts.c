#include "analysis/race/conflicts.h"

#include "analysis/race/accesses.h"
#include "analysis/race/causality.h"
#include "analysis/race/disputes.h"
#include "analysis/race/heap.h"
#include "base/hash.h"
#include "base/util.h"
#include "code/decoded.h"

#include <stdlib.h>

enum {
    MAX_SUSPECTS = 1 << 20, /* pairs that wait for the log of flags to be whole */
};

struct party party_of(const struct replay *replay, const struct access *access)
{
    bool has_warp = access->agent < replay->layout.transfers;
    uint32_t index = access->agent % replay->cluster_warps;
    uint32_t rank = has_warp ? index / replay->block_warps
                             : (access->agent - replay->layout.transfers) / TRANSFER_AGENTS;
    return (struct party){replay_block_number(replay, access->cluster, rank),
                          index % replay->block_warps, has_warp};
}

bool is_one_block(const struct replay *replay, const struct conflict_pair *pair)
{
    return pair->accesses[0].cluster == pair->accesses[1].cluster &&
           party_of(replay, &pair->accesses[0]).block == party_of(replay, &pair->accesses[1]).block;
}

static void *entry_for(struct replay *replay, struct id_map *map, uint64_t key, size_t size)
{
    void *entry = id_map_obtain(map, key, size);
    replay->failed |= !entry;
    return entry;
}

static void tally_add(struct tally *tally, const struct conflict_pair *pair, uint64_t count)
{
    if (!tally)
        return;
    if (tally->count == 0)
        tally->example = *pair;
    tally->count += count;
}

static bool is_plain_flag(const struct operation *store, const struct operation *load)
{
    if (load->skips_wait)
        return store->may_set_flag || (store->role == ROLE_ACCESS && store->scope == SCOPE_DEVICE);
    return store->may_set_flag && load->awaits && load->scope == SCOPE_DEVICE;
}

/* Some races did no harm, by what the trace shows of them. */
static enum verdict soften(const struct replay *replay, const struct conflict_pair *pair)
{
    const struct access *one = &pair->accesses[0], *other = &pair->accesses[1];
    if ((one->changes_nothing && !other->writes) || (other->changes_nothing && !one->writes))
        return VERDICT_WRITTEN_BACK;
    const struct operation *first = operation_of(replay, one),
                           *second = operation_of(replay, other);
    return is_plain_flag(first, second) || is_plain_flag(second, first) ? VERDICT_PLAIN_FLAG
                                                                        : VERDICT_RACE;
}

static void record(struct replay *replay, const struct conflict_pair *pair, enum verdict verdict,
                   uint64_t count)
{
    uint32_t one = pair->accesses[0].opcode_id;
    uint32_t other = pair->accesses[1].opcode_id;
    uint64_t key = min_u64(one, other) << 32 | max_u64(one, other);
    struct conflict *conflict = entry_for(replay, &replay->conflicts, key, sizeof *conflict);
    if (conflict)
        tally_add(&conflict->tallies[verdict == VERDICT_RACE ? soften(replay, pair) : verdict],
                  pair, count);
}

static void suspect(struct replay *replay, const struct conflict_pair *pair, uint64_t count)
{
    uint64_t key = 0;
    for (unsigned i = 0; i < COUNT_OF(pair->accesses); i++) {
        const struct access *access = &pair->accesses[i];
        /* Of a waiting loop's passes that follow the same events, the last stands for all. */
        bool repeats = operation_of(replay, access)->awaits;
        key = hash_mix(key + access->opcode_id);
        key = hash_mix(
            key + ((uint64_t)access->cluster << 32 | (repeats ? access->view : access->clock)));
        key = hash_mix(key + 2U * access->agent + access->changes_nothing);
    }
    if (replay->suspects.count >= MAX_SUSPECTS / replay->parts) {
        record(replay, pair, VERDICT_UNKNOWN, count);
        return;
    }
    struct tally *tally = entry_for(replay, &replay->suspects, key, sizeof *tally);
    tally_add(tally, pair, count);
    for (unsigned i = 0; tally && i < COUNT_OF(pair->accesses); i++) {
        struct access *kept = &tally->example.accesses[i];
        kept->clock = (uint32_t)max_u64(kept->clock, pair->accesses[i].clock);
    }
}

static bool is_strong(const struct operation *operation)
{
    return operation->scope != SCOPE_WEAK;
}

bool lacks_scope(const struct replay *replay, const struct conflict_pair *pair)
{
    const struct operation *first = operation_of(replay, &pair->accesses[0]);
    const struct operation *second = operation_of(replay, &pair->accesses[1]);
    return is_strong(first) && is_strong(second) &&
           (first->scope == SCOPE_BLOCK || second->scope == SCOPE_BLOCK) &&
           !is_one_block(replay, pair);
}

static bool may_take_lock(const struct operation *operation)
{
    return operation->atomic == ATOMIC_COMPARE_AND_SWAP || operation->atomic == ATOMIC_EXCHANGE;
}

/* Whether the access is meant to meet the other, as a flag's reader meets its writer. */
static bool is_polling(const struct operation *access, const struct operation *other)
{
    if (access->role != ROLE_ACCESS)
        return false;
    if (access->memory->stores)
        return access->signals && may_take_lock(other);
    if (access->polls ||
        (other->role == ROLE_ACCESS && other->is_atomic && operation_is_peek(access)))
        return true;
    bool acquires = access->landmarks & LANDMARK_INVALIDATION && !other->is_update;
    return is_strong(access) && is_strong(other) && other->role == ROLE_ACCESS &&
           (operation_is_poll(access) || acquires);
}

/* Any of a multicast's mbarriers shows that its source has been read, and only one is followed. */
static bool reads_for_several(const struct replay *replay, const struct conflict_pair *pair)
{
    return operation_of(replay, &pair->accesses[0])->is_multicast && !pair->accesses[0].writes &&
           pair->accesses[0].cluster == pair->accesses[1].cluster;
}

/* The verdict if nothing orders the two. */
static enum verdict unordered_verdict(const struct replay *replay, const struct conflict_pair *pair)
{
    const struct access *accesses = pair->accesses;
    if (pair->is_same_value && operation_shows_data(operation_of(replay, &accesses[0])))
        return VERDICT_SAME_VALUE;
    if (pair->is_unsure || reads_for_several(replay, pair) || replay->program.is_narrowed ||
        replay->program.unknown_ordering != NO_INSTRUCTION)
        return VERDICT_UNKNOWN;
    return pair->is_in_step && !accesses[0].writes ? VERDICT_IN_STEP : VERDICT_RACE;
}

void conflicts_add(struct replay *replay, const struct conflict_pair *pair)
{
    const struct access *accesses = pair->accesses;
    const struct operation *first = operation_of(replay, &accesses[0]);
    const struct operation *second = operation_of(replay, &accesses[1]);
    bool are_atomic =
        first->is_atomic && second->is_atomic && accesses[0].writes && accesses[1].writes;
    if (are_atomic && !lacks_scope(replay, pair)) {
        if (first->adds_floats && second->adds_floats && !pair->is_in_step &&
            !replay->program.library)
            record(replay, pair, VERDICT_FLOAT_ORDER, 1);
        return;
    }
    /* PTX lets any two strong accesses meet. Only `volatile` is also put on plain data. */
    bool are_relaxed = is_strong(first) && is_strong(second) && first->role == ROLE_ACCESS &&
                       second->role == ROLE_ACCESS && !first->is_volatile && !second->is_volatile &&
                       !lacks_scope(replay, pair);
    /* Without a fence, only the allocator or the word's own atomics can order the two. */
    bool may_be_ordered = (accesses[0].view || accesses[1].view) &&
                          (replay->layout.block_fenced || replay->program.allocates ||
                           is_strong(first) || is_strong(second));
    enum verdict verdict = unordered_verdict(replay, pair);
    if (are_relaxed || is_polling(first, second) || is_polling(second, first))
        record(replay, pair, VERDICT_POLLING, 1);
    else if (pair->is_in_step && verdict == VERDICT_SAME_VALUE)
        return;
    else if (verdict == VERDICT_RACE && !pair->lacks_only_proxy_fence &&
             !pair->lacks_only_release && !pair->is_in_step &&
             (may_be_ordered || (is_strong(first) && is_strong(second))))
        suspect(replay, pair, 1);
    else
        record(replay, pair, verdict, 1);
}

/* A pair that waits for its verdict, and the order that is known between its accesses. */
struct suspect {
    struct tally *tally;
    enum protection protection;
    enum order order;
    unsigned second; /* which access comes second in that order */
};

/* Asks whether one of a suspect's accesses comes second. */
struct question {
    uint32_t view;
    uint32_t second;
    struct suspect *suspect;
};

static int by_view(const void *left, const void *right)
{
    const struct question *a = left, *b = right;
    return (a->view > b->view) - (a->view < b->view);
}

static uint64_t flag_address(const struct conflict_pair *pair)
{
    return pair->address |
           (pair->address & IN_SHARED ? (uint64_t)pair->accesses->cluster << 32 : 0);
}

static void ask(struct causality *causality, const struct question *question)
{
    struct suspect *suspect = question->suspect;
    const struct conflict_pair *pair = &suspect->tally->example;
    if (suspect->order == ORDER_CERTAIN)
        return;
    enum order order = causality_order(causality, &pair->accesses[!question->second],
                                       &pair->accesses[question->second], flag_address(pair));
    if (order > suspect->order) {
        suspect->order = order;
        suspect->second = question->second;
    }
}

/* malloc returns a generic pointer, and neither it nor free is traced. */
static bool may_be_reused(const struct replay *replay, const struct conflict_pair *pair,
                          unsigned second)
{
    const struct flags *flags = replay->flags;
    const struct access *before = &pair->accesses[!second], *after = &pair->accesses[second];
    uint32_t calls = flags->views.items[before->view].calls;
    uint32_t later_calls = flags->views.items[after->view].calls;
    return !(pair->address & IN_SHARED) && replay->program.allocates && calls && later_calls &&
           (before->cluster != after->cluster || calls != later_calls) &&
           flags->calls.items[before->cluster] > calls &&
           operation_of(replay, before)->memory->space == SPACE_GENERIC &&
           operation_of(replay, after)->memory->space == SPACE_GENERIC;
}

static enum verdict reuse_verdict(const struct replay *replay, const struct access accesses[2])
{
    enum ownership needed =
        accesses[0].cluster == accesses[1].cluster ? OWNS_DIRECTLY : OWNS_WITH_CLUSTER;
    return operation_of(replay, &accesses[0])->owns >= needed &&
                   operation_of(replay, &accesses[1])->owns >= needed
               ? VERDICT_HEAP_REUSE
               : VERDICT_UNKNOWN_BLOCK;
}

static enum verdict judge(const struct replay *replay, struct causality *causality,
                          const struct suspect *suspect)
{
    struct conflict_pair *pair = &suspect->tally->example;
    const struct access *accesses = pair->accesses;
    bool is_far = !is_one_block(replay, pair);
    /* A strong access goes past the cache that an acquire would empty. */
    if (suspect->order == ORDER_FENCED_EARLY ||
        (suspect->order == ORDER_UNACQUIRED &&
         is_strong(operation_of(replay, &accesses[suspect->second]))))
        return VERDICT_NO_ACQUIRE;
    if (suspect->order == ORDER_POSSIBLE)
        return VERDICT_UNKNOWN;
    if (suspect->protection) {
        pair->lacks_only_acquire = suspect->protection == PROTECTION_NO_ACQUIRE;
        return VERDICT_RACE;
    }
    if (soften(replay, pair) == VERDICT_PLAIN_FLAG)
        return VERDICT_PLAIN_FLAG;
    bool only_set = operation_only_sets(operation_of(replay, &accesses[0])) &&
                    operation_only_sets(operation_of(replay, &accesses[1])) &&
                    !lacks_scope(replay, pair);
    if (only_set && causality_is_flag(causality, flag_address(pair)))
        return VERDICT_POLLING;
    if (only_set && causality_is_tested(causality, flag_address(pair)))
        return VERDICT_UNKNOWN_FLAG;
    pair->lacks_only_acquire = suspect->order == ORDER_UNACQUIRED;
    if (pair->lacks_only_acquire)
        return VERDICT_RACE;
    if (may_be_reused(replay, pair, 0) || may_be_reused(replay, pair, 1))
        return reuse_verdict(replay, accesses);
    return causality_may_order(causality, &accesses[0], &accesses[1], is_far) ||
                   causality_may_order(causality, &accesses[1], &accesses[0], is_far)
               ? VERDICT_UNKNOWN
               : VERDICT_RACE;
}

static void judge_all(struct replay *replay, struct causality *causality, struct suspect *suspects,
                      struct question *questions)
{
    size_t count = 0;
    for (size_t i = 0; i < replay->suspects.capacity; i++) {
        struct tally *tally = replay->suspects.slots[i].value;
        if (!tally)
            continue;
        const struct access *accesses = tally->example.accesses;
        enum protection protection =
            locks_protect(&causality->history, accesses, !is_one_block(replay, &tally->example));
        if (protection == PROTECTION_WHOLE)
            continue;
        suspects[count] = (struct suspect){tally, .protection = protection};
        for (uint32_t second = 0; second < 2; second++)
            questions[2 * count + second] =
                (struct question){accesses[second].view, second, &suspects[count]};
        count++;
    }
    qsort(questions, 2 * count, sizeof *questions, by_view);
    for (size_t i = 0; i < 2 * count; i++)
        ask(causality, &questions[i]);
    for (const struct suspect *each = suspects; each < suspects + count; each++) {
        struct conflict_pair *pair = &each->tally->example;
        pair->lacks_only_proxy_fence =
            each->order == ORDER_CERTAIN && !(pair->address & IN_SHARED) &&
            lacks_global_proxy_fence(replay, &pair->accesses[!each->second],
                                     &pair->accesses[each->second]);
        if (pair->lacks_only_proxy_fence)
            record(replay, pair, VERDICT_RACE, each->tally->count);
        else if (each->order != ORDER_CERTAIN)
            record(replay, pair, judge(replay, causality, each), each->tally->count);
    }
}

void conflicts_merge(struct replay *whole, struct replay *part)
{
    for (size_t i = 0; i < part->conflicts.capacity; i++) {
        const struct conflict *conflict = part->conflicts.slots[i].value;
        for (enum verdict verdict = 0; conflict && verdict < VERDICT_COUNT; verdict++) {
            const struct tally *tally = &conflict->tallies[verdict];
            if (tally->count)
                record(whole, &tally->example, verdict, tally->count);
        }
    }
    for (size_t i = 0; i < part->suspects.capacity; i++) {
        const struct tally *tally = part->suspects.slots[i].value;
        if (tally)
            suspect(whole, &tally->example, tally->count);
    }
    id_map_free_values(&part->conflicts);
    id_map_free_values(&part->suspects);
}

void conflicts_finish(struct replay *replay)
{
    if (replay->suspects.count == 0 && !disputes_exist(replay))
        return;
    replay->failed |= !heap_follow_loads(&replay->program);
    struct causality causality;
    causality_init(&causality, replay);
    disputes_settle(replay, &causality);
    size_t count = replay->suspects.count + 1;
    struct suspect *suspects = calloc(count, sizeof *suspects);
    struct question *questions = calloc(2 * count, sizeof *questions);
    if (suspects && questions)
        judge_all(replay, &causality, suspects, questions);
    else
        replay->failed = true;
    free(suspects);
    free(questions);
    causality_free(&causality);
}
