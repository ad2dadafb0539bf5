#include "analysis/race/conflicts.h"

#include "analysis/race/accesses.h"
#include "base/hash.h"
#include "base/util.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_SUSPECTS = 1 << 20,
};

enum verdict {
    VERDICT_RACE,
    VERDICT_UNKNOWN,
    VERDICT_SAME_VALUE,
    VERDICT_POLLING,
    VERDICT_COUNT,
};

struct tally {
    struct conflict_pair example;
    uint64_t count;
};

struct conflict {
    struct tally tallies[VERDICT_COUNT];
};

struct party {
    uint64_t block;
    uint32_t warp;
    bool has_warp; /* a transfer is known only by the block whose mbarrier it reports to */
};

static const struct operation *operation_of(const struct replay *replay,
                                            const struct access *access)
{
    return &replay->program.operations[access->opcode_id];
}

static struct party party_of(const struct replay *replay, const struct access *access)
{
    bool has_warp = access->agent < replay->layout.transfers;
    uint32_t index = access->agent % replay->cluster_warps;
    uint32_t rank = has_warp ? index / replay->block_warps
                             : (access->agent - replay->layout.transfers) / TRANSFER_AGENTS;
    return (struct party){replay_block_number(replay, access->cluster, rank),
                          index % replay->block_warps, has_warp};
}

static bool is_one_block(const struct replay *replay, const struct conflict_pair *pair)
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

static void record(struct replay *replay, const struct conflict_pair *pair, enum verdict verdict,
                   uint64_t count)
{
    uint32_t one = pair->accesses[0].opcode_id;
    uint32_t other = pair->accesses[1].opcode_id;
    uint64_t key = min_u64(one, other) << 32 | max_u64(one, other);
    struct conflict *conflict = entry_for(replay, &replay->conflicts, key, sizeof *conflict);
    if (conflict)
        tally_add(&conflict->tallies[verdict], pair, count);
}

static void suspect(struct replay *replay, const struct conflict_pair *pair)
{
    uint64_t key = 0;
    for (unsigned i = 0; i < COUNT_OF(pair->accesses); i++) {
        const struct access *access = &pair->accesses[i];
        key = hash_mix(key + ((uint64_t)access->cluster << 32 | access->clock));
        key = hash_mix(key + access->agent);
    }
    if (replay->suspects.count < MAX_SUSPECTS)
        tally_add(entry_for(replay, &replay->suspects, key, sizeof(struct tally)), pair, 1);
    else
        record(replay, pair, VERDICT_UNKNOWN, 1);
}

/* A load in a loop that waits for a value, or the guess that a compare-and-swap starts from. */
static bool is_polling(const struct replay *replay, const struct access *access,
                       const struct operation *other)
{
    const struct operation *operation = operation_of(replay, access);
    return !access->writes && operation->role == ROLE_ACCESS &&
           (operation->polls || other->is_swap);
}

void conflicts_add(struct replay *replay, const struct conflict_pair *pair)
{
    const struct access *accesses = pair->accesses;
    const struct operation *first = operation_of(replay, &accesses[0]);
    const struct operation *second = operation_of(replay, &accesses[1]);
    bool are_atomic =
        first->is_atomic && second->is_atomic && accesses[0].writes && accesses[1].writes;
    bool are_strong = first->scope != SCOPE_WEAK && second->scope != SCOPE_WEAK &&
                      first->role == ROLE_ACCESS && second->role == ROLE_ACCESS;
    bool have_data = first->role == ROLE_ACCESS && !first->is_atomic && first->insn.op != OP_STSM;

    if (are_atomic && ((first->scope == SCOPE_DEVICE && second->scope == SCOPE_DEVICE) ||
                       is_one_block(replay, pair)))
        return;
    if ((are_strong && !are_atomic) || is_polling(replay, &accesses[0], second) ||
        is_polling(replay, &accesses[1], first))
        record(replay, pair, VERDICT_POLLING, 1);
    else if (pair->is_same_value && have_data)
        record(replay, pair, VERDICT_SAME_VALUE, 1);
    else if (pair->is_unsure || replay->program.is_narrowed ||
             replay->program.unknown_ordering != NO_INSTRUCTION)
        record(replay, pair, VERDICT_UNKNOWN, 1);
    else if (!pair->lacks_only_proxy_fence && (accesses[0].flag_reads || accesses[1].flag_reads))
        suspect(replay, pair);
    else
        record(replay, pair, VERDICT_RACE, 1);
}

static void judge(struct replay *replay, const struct tally *suspect)
{
    const struct conflict_pair *pair = &suspect->example;
    const struct access *accesses = pair->accesses;
    bool is_near = is_one_block(replay, pair);
    enum order order = flags_order(&replay->flags, &accesses[0], &accesses[1], is_near);
    if (order != ORDER_CERTAIN)
        order = (enum order)max_u64(
            order, flags_order(&replay->flags, &accesses[1], &accesses[0], is_near));
    /* A volatile store to shared memory looks like any other, so those flags are not logged. */
    bool may_be_flagged =
        replay->program.polls_shared && accesses[0].cluster == accesses[1].cluster;
    if (order != ORDER_CERTAIN)
        record(replay, pair, order || may_be_flagged ? VERDICT_UNKNOWN : VERDICT_RACE,
               suspect->count);
}

struct remedy {
    const char *name;
    const char *advice;
};

static const struct remedy *remedy_for_async(const struct replay *replay,
                                             const struct access *access)
{
    static const struct remedy copy = {
        "cp_async_wait", "cp.async.wait_group for the copy's group and then a barrier, or a "
                         "barrier before the copy"};
    static const struct remedy transfer = {
        "mbarrier_wait", "a wait on the mbarrier phase that counts the transfer's bytes, or a "
                         "barrier or mbarrier that frees the buffer before the transfer"};
    static const struct remedy bulk = {
        "bulk_wait", "cp.async.bulk.wait_group for the store's group and then a barrier, or a "
                     "barrier before the store"};
    static const struct remedy multiply = {
        "wgmma_wait", "wgmma.wait_group before the operand is released, or a barrier or mbarrier "
                      "wait before the wgmma"};
    enum sass_role role = operation_of(replay, access)->role;
    if (role == ROLE_ACCESS)
        return NULL;
    if (role == ROLE_COPY || role == ROLE_WGMMA)
        return role == ROLE_COPY ? &copy : &multiply;
    return access->agent < replay->layout.transfers ? &bulk : &transfer;
}

static struct remedy remedy_for(const struct replay *replay, const struct conflict_pair *pair)
{
    const struct access *accesses = pair->accesses;
    const struct remedy *async = remedy_for_async(replay, &accesses[0]);
    async = async ? async : remedy_for_async(replay, &accesses[1]);
    if (pair->lacks_only_proxy_fence)
        return (struct remedy){"proxy_fence", "fence.proxy.async after the store"};
    if (operation_of(replay, &accesses[0])->is_atomic && !async &&
        operation_of(replay, &accesses[1])->is_atomic)
        return (struct remedy){"atomic_scope", "a scope for the atomics that holds both blocks"};
    if (accesses[0].cluster != accesses[1].cluster)
        return (struct remedy){"device_fence", "a device-wide fence and then a flag that the "
                                               "other block reads, or a grid barrier"};
    if (async)
        return *async;
    if (!is_one_block(replay, pair))
        return (struct remedy){"cluster_barrier", "a cluster barrier or a remote mbarrier"};
    if (accesses[0].agent != accesses[1].agent)
        return (struct remedy){"block_barrier",
                               "__syncthreads, or a barrier or mbarrier phase that has both warps"};
    return (struct remedy){"warp_barrier", "__syncwarp between the diverged lanes"};
}

static void describe_access(const struct replay *replay, const struct access *access,
                            const char *name, struct finding *finding)
{
    struct party party = party_of(replay, access);
    const char *verb = access->writes ? "write" : "read";
    const char *mnemonic = sass_op_name(operation_of(replay, access)->insn.op);
    buffer_printf(&finding->message, "a %s by %s %s block %" PRIu64, verb, mnemonic,
                  party.has_warp ? "in" : "for", party.block);
    json_open_object(&finding->facts, name);
    json_put_string(&finding->facts, "type", verb);
    json_put_unsigned(&finding->facts, "block", party.block);
    if (party.has_warp) {
        buffer_printf(&finding->message, ", warp %u", party.warp);
        json_put_unsigned(&finding->facts, "warp", party.warp);
    }
    json_close_object(&finding->facts);
}

static void report(const struct replay *replay, const struct tally *tally, enum verdict verdict,
                   struct findings *findings)
{
    static const struct {
        const char *kind;
        const char *opening;
    } wording[VERDICT_COUNT] = {
        [VERDICT_RACE] = {"race", "Nothing orders"},
        [VERDICT_UNKNOWN] = {"unknown", "The trace does not show whether anything orders"},
        [VERDICT_SAME_VALUE] = {"same_value", "The same value comes, in either order, from"},
        [VERDICT_POLLING] = {"polling", "Volatile or atomic accesses meet, as at a flag:"},
    };
    const struct conflict_pair *pair = &tally->example;
    bool is_swapped = pair->accesses[0].opcode_id > pair->accesses[1].opcode_id;
    const struct access *first = &pair->accesses[is_swapped];
    const struct access *second = &pair->accesses[!is_swapped];
    struct finding *finding = findings_add(findings, wording[verdict].kind,
                                           verdict == VERDICT_RACE ? SEVERITY_ERROR : SEVERITY_NOTE,
                                           first->opcode_id, tally->count);
    finding_relate(finding, "other", second->opcode_id);

    buffer_printf(&finding->message, "%s ", wording[verdict].opening);
    describe_access(replay, first, "access", finding);
    buffer_puts(&finding->message, " and ");
    describe_access(replay, second, "other_access", finding);

    const char *space = pair->address & IN_SHARED ? "shared" : "global";
    uint64_t address = pair->address & ~IN_SHARED;
    buffer_printf(&finding->message, ".\nThey meet at %s address 0x%" PRIx64 ".", space, address);
    json_put_string(&finding->facts, "space", space);
    json_put_format(&finding->facts, "address", "0x%" PRIx64, address);
    if (verdict == VERDICT_RACE) {
        struct remedy remedy = remedy_for(replay, pair);
        buffer_printf(&finding->message, "\nMissing: %s.", remedy.advice);
        json_put_string(&finding->facts, "missing", remedy.name);
    }
}

void conflicts_report(struct replay *replay, struct findings *findings)
{
    for (size_t i = 0; i < replay->suspects.capacity; i++) {
        if (replay->suspects.slots[i].value)
            judge(replay, replay->suspects.slots[i].value);
    }
    for (size_t i = 0; i < replay->conflicts.capacity; i++) {
        struct conflict *conflict = replay->conflicts.slots[i].value;
        if (!conflict)
            continue;
        for (enum verdict verdict = 0; verdict < VERDICT_COUNT; verdict++) {
            if (conflict->tallies[verdict].count)
                report(replay, &conflict->tallies[verdict], verdict, findings);
        }
    }
}
