/* The accesses are taken in the order of the flags' schedule. A plain store then stands for those
 * before it, as in a cell, so a sound kernel gives about as many pairs as it has accesses. */
#include "analysis/race/disputes.h"

#include "analysis/race/conflicts.h"
#include "analysis/race/crowds.h"
#include "base/util.h"

enum {
    SPARE_PAIRS = 4 << 20, /* of a launch, beyond those that its accesses earn */
    PAIRS_OF_ACCESS = 8,
};

/* The members of a group never race with each other. Any other number is a lock's address. */
enum group {
    GROUP_NONE,
    GROUP_READERS,
    GROUP_ATOMICS,
    GROUP_FLAG,
    GROUP_OWNERS, /* of blocks from malloc */
    GROUP_VALUE,  /* and after it, one for each epoch */
    FIRST_LOCK = GROUP_VALUE + NO_EPOCH,
};

struct member {
    struct access access;
    uint32_t position;
    uint64_t group;
};

struct dispute {
    struct replay *replay;
    struct causality *causality;
    ARRAY(struct member) members;
    uint64_t pairs_left;
};

static uint64_t group_of(const struct dispute *dispute, const struct access *access,
                         uint64_t address)
{
    const struct operation *operation = operation_of(dispute->replay, access);
    enum access_kind kind = access_kind(dispute->replay, access);
    const struct place *lock = locks_guard(&dispute->causality->history, access);
    if (operation->owns)
        return GROUP_OWNERS;
    if (operation->scope == SCOPE_DEVICE && operation_only_sets(operation) &&
        causality_is_flag(dispute->causality, address + (unsigned)__builtin_ctz(access->bytes)))
        return GROUP_FLAG;
    if (lock)
        return (uintptr_t)lock;
    if (kind == KIND_ATOMIC || kind == KIND_POLL)
        return GROUP_ATOMICS;
    if (!access->writes)
        return GROUP_READERS;
    return access->epoch == NO_EPOCH ? GROUP_NONE : GROUP_VALUE + (uint64_t)access->epoch;
}

static void enrol(struct dispute *dispute, const struct access *access, uint64_t address)
{
    const struct flags *flags = dispute->replay->flags;
    struct member member = {*access, 0, group_of(dispute, access, address)};
    for (uint32_t warp = 0; warp < flags->warps; warp++) {
        uint32_t latest = view_latest(flags, access->view, SIGHT_PLAIN, warp);
        member.position =
            (uint32_t)max_u64(member.position, dispute->causality->history.links[latest].position);
    }
    dispute->replay->failed |= !array_push(&dispute->members, member);
    dispute->pairs_left += PAIRS_OF_ACCESS;
}

static int by_position(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    if (a->position != b->position)
        return a->position < b->position ? -1 : 1;
    return (a->group > b->group) - (a->group < b->group);
}

/* False if the launch has had its share of pairs or of time. */
static bool compare(struct dispute *dispute, struct member *earlier, const struct member *later,
                    uint64_t address)
{
    struct replay *replay = dispute->replay;
    const struct access *first = &earlier->access, *second = &later->access;
    unsigned overlap = first->bytes & second->bytes;
    if (!history_step(&dispute->causality->history) || !dispute->pairs_left)
        return false;
    if (!overlap || (later->group && earlier->group == later->group))
        return true;
    enum access_kind kind = access_kind(replay, second);
    if (first->cluster != second->cluster && kind_rivals(kind) & BIT(access_kind(replay, first))) {
        dispute->pairs_left--;
        conflicts_add(
            replay, &(struct conflict_pair){
                        {*first, *second},
                        address + (unsigned)__builtin_ctz(overlap),
                        .is_same_value = first->epoch == second->epoch && first->epoch != NO_EPOCH,
                    });
    }
    /* A lock keeps its holders apart, but not in the schedule's order. */
    bool is_locked = earlier->group >= FIRST_LOCK && later->group >= FIRST_LOCK;
    bool is_data = kind == KIND_STORE ||
                   (kind == KIND_STRONG_STORE && operation_of(replay, second)->is_volatile &&
                    access_kind(replay, first) != KIND_POLL);
    if (is_data && !is_locked && earlier->position < later->position)
        earlier->access.bytes &= (uint16_t)~overlap;
    return true;
}

/* The members that still count are moved to the front. Those from `run` on are of one group. */
static bool settle(struct dispute *dispute, const struct crowd *crowd)
{
    dispute->members.count = 0;
    for (size_t i = 0; i < crowd->accesses.count; i++)
        enrol(dispute, &crowd->accesses.items[i], crowd->address);
    for (size_t i = 0; i < crowd->cell->count; i++)
        enrol(dispute, &crowd->cell->accesses[i], crowd->address);
    array_sort(&dispute->members, by_position);

    struct member *members = dispute->members.items;
    size_t live = 0, run = 0;
    for (size_t next = 0; next < dispute->members.count; next++) {
        struct member later = members[next];
        if (!live || !later.group || later.group != members[live - 1].group)
            run = live;
        for (size_t i = run; i-- > 0;) {
            if (!compare(dispute, &members[i], &later, crowd->address))
                return false;
            if (!members[i].access.bytes) {
                members[i] = members[--run];
                members[run] = members[--live];
            }
        }
        members[live++] = later;
    }
    return true;
}

bool disputes_exist(const struct replay *replay)
{
    for (unsigned index = 0; index < STRIPES; index++) {
        const struct stripe *stripe = replay->global->stripes[index];
        for (size_t i = 0; stripe && i < stripe->shadow.crowds.count; i++) {
            if (stripe->shadow.crowds.items[i].is_disputed)
                return true;
        }
    }
    return false;
}

void disputes_settle(struct replay *replay, struct causality *causality)
{
    struct dispute dispute = {replay, causality, .pairs_left = SPARE_PAIRS};
    for (unsigned index = 0; index < STRIPES; index++) {
        const struct stripe *stripe = replay->global->stripes[index];
        for (size_t i = 0; stripe && i < stripe->shadow.crowds.count; i++) {
            const struct crowd *crowd = &stripe->shadow.crowds.items[i];
            if (crowd->is_disputed && (causality->history.failed || !settle(&dispute, crowd)))
                replay_note_partial(replay, crowd->cell->accesses->opcode_id);
        }
    }
    array_free(&dispute.members);
}
