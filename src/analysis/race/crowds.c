#include "analysis/race/crowds.h"

#include "analysis/race/accesses.h"
#include "analysis/race/conflicts.h"
#include "base/util.h"

enum {
    FEW_ACCESSES = 64,           /* of a crowd. So many are kept, to name a race's partners */
    FEW_CROWD_BYTES = 8 << 20,   /* of a shadow, likewise */
    MAX_CROWD_BYTES = 256 << 20, /* for plain reads, and as much again for the rest */
    LONG_CROWD = 1024,
    READS = BIT(KIND_READ) | BIT(KIND_PEEK) | BIT(KIND_POLL),
    STORES = BIT(KIND_STORE) | BIT(KIND_STRONG_STORE),
    ATOMICS = BIT(KIND_ATOMIC) | BIT(KIND_BLOCK_ATOMIC) | BIT(KIND_REDUCTION),
};

/* Passes over long crowds take quadratic time, so a launch gets a few seconds of them. */
#define MAX_CROWD_STEPS (UINT64_C(1) << 31)

enum access_kind access_kind(const struct replay *replay, const struct access *access)
{
    const struct operation *operation = operation_of(replay, access);
    if (operation->role != ROLE_ACCESS)
        return !access->writes ? KIND_READ : access->is_atomic ? KIND_REDUCTION : KIND_STORE;
    if (!access->writes)
        return operation_is_poll(operation)   ? KIND_POLL
               : operation_is_peek(operation) ? KIND_PEEK
                                              : KIND_READ;
    if (access->is_atomic)
        return operation->scope == SCOPE_BLOCK ? KIND_BLOCK_ATOMIC : KIND_ATOMIC;
    return operation->scope == SCOPE_DEVICE ? KIND_STRONG_STORE : KIND_STORE;
}

unsigned kind_rivals(enum access_kind kind)
{
    static const uint8_t rivals[ACCESS_KINDS] = {
        [KIND_READ] = STORES | ATOMICS,
        [KIND_PEEK] = STORES | BIT(KIND_REDUCTION),
        [KIND_POLL] = BIT(KIND_STORE) | BIT(KIND_REDUCTION),
        [KIND_STORE] = READS | STORES | ATOMICS,
        [KIND_STRONG_STORE] = BIT(KIND_READ) | BIT(KIND_PEEK) | STORES | ATOMICS,
        [KIND_ATOMIC] = BIT(KIND_READ) | STORES | BIT(KIND_BLOCK_ATOMIC),
        [KIND_BLOCK_ATOMIC] = BIT(KIND_READ) | STORES | ATOMICS,
        [KIND_REDUCTION] = READS | STORES | BIT(KIND_BLOCK_ATOMIC),
    };
    return rivals[kind];
}

static int by_source(const void *left, const void *right)
{
    const struct access *a = left, *b = right;
    uint64_t one = (uint64_t)a->cluster << 32 | (uint32_t)a->agent << 16 | a->bytes;
    uint64_t other = (uint64_t)b->cluster << 32 | (uint32_t)b->agent << 16 | b->bytes;
    if (one != other)
        return one < other ? -1 : 1;
    if (a->opcode_id != b->opcode_id)
        return a->opcode_id < b->opcode_id ? -1 : 1;
    return (a->clock > b->clock) - (a->clock < b->clock);
}

/* Whether all that races with the earlier access races with the later one too. */
static bool is_repeated(const struct cluster *cluster, const struct access *earlier,
                        const struct access *later, bool is_shared)
{
    const struct replay *replay = cluster->replay;
    if (earlier->cluster != later->cluster || earlier->agent != later->agent ||
        earlier->bytes != later->bytes || earlier->epoch != later->epoch ||
        earlier->changes_nothing != later->changes_nothing ||
        access_kind(replay, earlier) != access_kind(replay, later) ||
        (!is_shared && (earlier->view != later->view || earlier->opcode_id != later->opcode_id)))
        return false;
    uint32_t first = (uint32_t)min_u64(earlier->clock, later->clock);
    return earlier->lanes == later->lanes || earlier->agent >= replay->cluster_warps ||
           (earlier->cluster == cluster->number &&
            first <= cluster->warps[earlier->agent].convergence.whole);
}

static void thin_out(const struct cluster *cluster, struct crowd *crowd)
{
    array_sort(&crowd->accesses, by_source);
    struct access *items = crowd->accesses.items;
    size_t kept = 0;
    for (size_t i = 0; i < crowd->accesses.count; i++) {
        if (!kept || !is_repeated(cluster, &items[kept - 1], &items[i], crowd->address & IN_SHARED))
            items[kept++] = items[i];
        else if (items[kept - 1].clock < items[i].clock)
            items[kept - 1] = items[i];
    }
    crowd->accesses.count = kept;
}

static struct crowd *crowd_of(struct shadow *shadow, struct cell *cell, uint64_t address)
{
    if (!cell->crowd) {
        struct crowd crowd = {.cell = cell, .address = address / CELL_BYTES * CELL_BYTES};
        if (!array_push(&shadow->crowds, crowd))
            return NULL;
        cell->crowd = shadow->crowds.count & INT32_MAX;
        *shadow->crowd_bytes += sizeof crowd;
    }
    return &shadow->crowds.items[cell->crowd - 1];
}

/* Nothing could order a rival after two clusters' accesses, so any rival is part of a race. */
static bool is_expendable(const struct replay *replay, const struct cell *cell,
                          const struct access *access, enum access_kind kind)
{
    const struct program *program = &replay->program;
    bool may_be_ordered = program->has_flags && (program->roles & BIT(ROLE_FENCE) ||
                                                 program->allocates || kind != KIND_READ);
    return !may_be_ordered && !(access->bytes & ~cell->contended);
}

static bool keep(const struct cluster *cluster, struct shadow *shadow, struct crowd *crowd,
                 const struct access *access)
{
    size_t capacity = crowd->accesses.capacity;
    if (capacity >= FEW_ACCESSES / 2 && crowd->accesses.count == capacity) {
        thin_out(cluster, crowd);
        if (!array_reserve(&crowd->accesses, capacity / 2))
            return false;
    }
    if (!array_push(&crowd->accesses, *access))
        return false;
    if (crowd->accesses.capacity != capacity)
        *shadow->crowd_bytes += (crowd->accesses.capacity - capacity) * sizeof *access;
    crowd->is_mixed |= crowd->accesses.items->cluster != access->cluster;
    return true;
}

static void spill(const struct cluster *cluster, struct shadow *shadow, struct cell *cell,
                  uint64_t address, const struct access *access)
{
    struct replay *replay = cluster->replay;
    enum access_kind kind = access_kind(replay, access);
    bool are_few =
        *shadow->crowd_bytes < FEW_CROWD_BYTES &&
        (!cell->crowd || shadow->crowds.items[cell->crowd - 1].accesses.count < FEW_ACCESSES);
    size_t limit = (size_t)MAX_CROWD_BYTES * (kind == KIND_READ ? 1 : 2);
    bool is_kept =
        are_few || (*shadow->crowd_bytes < limit && !is_expendable(replay, cell, access, kind));
    if (!is_kept && kind == KIND_READ) {
        cell->forgotten_reads |= access->bytes;
        return;
    }
    struct crowd *crowd = crowd_of(shadow, cell, address);
    cell->crowd_writes |= access->writes;
    if (!crowd || (is_kept && !keep(cluster, shadow, crowd, access)))
        replay->failed = true;
    else
        (is_kept ? crowd->bytes : crowd->forgotten)[kind] |= access->bytes;
}

void crowd_take_oldest(const struct cluster *cluster, struct shadow *shadow, struct cell *cell,
                       uint64_t address)
{
    uint32_t oldest = 0;
    while (oldest < cell->count && cell->accesses[oldest].writes)
        oldest++;
    oldest = oldest < cell->count ? oldest : 0;
    spill(cluster, shadow, cell, address, &cell->accesses[oldest]);
    for (cell->count--; oldest < cell->count; oldest++)
        cell->accesses[oldest] = cell->accesses[oldest + 1];
}

bool crowd_meet(struct replay *replay, struct crowd *crowd, const struct access *access)
{
    size_t count = crowd->accesses.count;
    bool is_at_home =
        count && !crowd->is_mixed && crowd->accesses.items->cluster == access->cluster;
    unsigned rivals = kind_rivals(access_kind(replay, access));
    unsigned harmless = access->epoch == 0 ? STORES : 0;
    unsigned harmless_at_home = access->is_atomic && replay->cluster_blocks == 1 ? ATOMICS : 0;
    unsigned met = 0, forgotten = 0;
    FOR_EACH_LANE (kind, rivals & ~harmless) {
        met |= crowd->bytes[kind] & access->bytes ? BIT(kind) : 0;
        forgotten |= crowd->forgotten[kind] & access->bytes;
    }
    met &= is_at_home ? ~harmless_at_home : UINT32_MAX;
    crowd->is_disputed |= met && !is_at_home;
    replay->crowd_steps += met && count > LONG_CROWD ? count : 0;
    bool is_too_long = met && count > LONG_CROWD && replay->crowd_steps > MAX_CROWD_STEPS;
    if (forgotten || is_too_long)
        replay_note_partial(replay, access->opcode_id);
    return met && !is_too_long;
}

void crowd_tidy(const struct replay *replay, struct crowd *crowd)
{
    struct access *items = crowd->accesses.items;
    size_t kept = 0;
    for (size_t i = 0; i < crowd->accesses.count; i++) {
        if (items[i].bytes)
            items[kept++] = items[i];
    }
    memset(crowd->bytes, 0, sizeof crowd->bytes);
    for (size_t i = 0; i < kept; i++)
        crowd->bytes[access_kind(replay, &items[i])] |= items[i].bytes;
    crowd->accesses.count = kept;
}
