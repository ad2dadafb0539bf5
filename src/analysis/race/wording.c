#include "analysis/race/wording.h"

#include "analysis/race/accesses.h"
#include "analysis/race/conflicts.h"

#include <inttypes.h>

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
    static const struct remedy bulk = {"bulk_wait",
                                       "cp.async.bulk.wait_group for the store's group (.read "
                                       "awaits only its source) and then a barrier, or a "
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
    if (pair->is_in_step && accesses[0].clock == accesses[1].clock)
        return (struct remedy){"one_writer", "an atomic, or a test that lets one lane store. Lanes "
                                             "store different values here in one instruction"};
    if (pair->lacks_only_acquire)
        return (struct remedy){
            "acquire_fence",
            "a fence that holds both threads, after the flag is seen or the lock is taken"};
    if (pair->lacks_only_release)
        return (struct remedy){"release_fence",
                               "a release at the cluster's scope, in or before the arrival"};
    if (!async && lacks_scope(replay, pair))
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
    return (struct remedy){"warp_barrier", "__syncwarp between the lanes"};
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

/* The nearest __syncthreads that only one of the two warps ever reaches, or NO_INSTRUCTION. */
static uint32_t find_partial_barrier(const struct replay *replay, const struct conflict_pair *pair)
{
    uint32_t both = BIT(party_of(replay, &pair->accesses[0]).warp) |
                    BIT(party_of(replay, &pair->accesses[1]).warp);
    int64_t place = pair->accesses[1].opcode_id;
    uint32_t nearest = NO_INSTRUCTION;
    for (uint32_t i = 0; i < replay->program.count; i++) {
        uint32_t warps = replay->barrier_warps[i] & both;
        if (warps && warps != both && llabs(i - place) < llabs(nearest - place))
            nearest = i;
    }
    return nearest;
}

static struct remedy explain_race(const struct replay *replay, const struct conflict_pair *pair,
                                  struct finding *finding)
{
    struct remedy remedy = remedy_for(replay, pair);
    uint32_t barrier =
        strcmp(remedy.name, "block_barrier") ? NO_INSTRUCTION : find_partial_barrier(replay, pair);
    if (barrier != NO_INSTRUCTION)
        buffer_puts(&finding->message, "\nOnly some warps reach the barrier below, so the others "
                                       "meet them at a different one, or not at all.");
    finding_relate(finding, "barrier", barrier);
    buffer_printf(&finding->message, "\nMissing: %s.", remedy.advice);
    json_put_string(&finding->facts, "missing", remedy.name);
    return remedy;
}

/* A caller can make a library's blocks meet in global memory, by passing buffers that overlap. */
static bool is_beyond_callers(const struct replay *replay, const struct conflict_pair *pair)
{
    return pair->address & IN_SHARED || pair->lacks_only_acquire || pair->is_in_step ||
           lacks_scope(replay, pair) || pair->accesses[0].agent >= replay->cluster_warps ||
           pair->accesses[1].agent >= replay->cluster_warps;
}

/* The other verdicts give their own. */
static const char *excuse_for(const struct conflict_pair *pair, enum verdict verdict)
{
    if (verdict != VERDICT_RACE)
        return "";
    return pair->is_in_step && pair->accesses[0].clock != pair->accesses[1].clock
               ? "\nThe two lanes ran in step, and the machine code has the accesses in order."
               : "\nIt is tuned for this GPU, and may rely on timing or on an order that the "
                 "hardware keeps.";
}

struct wording {
    const char *kind;
    enum severity severity;
    const char *opening;
    const char *closing;
};

static const struct wording wordings[VERDICT_COUNT] = {
    [VERDICT_RACE] = {"race", SEVERITY_ERROR, "Nothing orders", ""},
    [VERDICT_UNKNOWN] = {"unknown", SEVERITY_WARNING,
                         "The trace does not show whether anything orders", ""},
    [VERDICT_UNKNOWN_FLAG] =
        {"unknown", SEVERITY_WARNING, "The code does not show whether a flag or data is shared by",
         "\nThe volatile word is compared, but no loop waits for it and no fence follows. If it is "
         "a flag, read it with a relaxed atomic of the device's scope."},
    [VERDICT_UNKNOWN_BLOCK] = {"unknown", SEVERITY_WARNING,
                               "The code does not show whether a free and a malloc lie between",
                               "\nThe pointers could not be followed back to calls of malloc."},
    [VERDICT_SAME_VALUE] = {"same_value", SEVERITY_NOTE,
                            "The same value comes, in either order, from", ""},
    [VERDICT_POLLING] = {"polling", SEVERITY_NOTE,
                         "Volatile or atomic accesses meet, as at a flag:", ""},
    [VERDICT_NO_ACQUIRE] =
        {"no_acquire", SEVERITY_NOTE, "A flag with no fence after its read orders",
         "\nPTX asks for that fence. It works without one while the later access is volatile, or "
         "the SM has not cached that memory since a fence just before the atomic."},
    [VERDICT_IN_STEP] = {"in_step", SEVERITY_WARNING,
                         "Only the running in step of their lanes orders",
                         "\nThe machine code has the read first, and cannot tell whether the "
                         "source ensures that. A __syncwarp would."},
    [VERDICT_WRITTEN_BACK] =
        {"written_back", SEVERITY_WARNING, "Nothing orders",
         "\nThe store put back the value that was there, so the read got the same in either order. "
         "With other data it stores a constant, and then the order matters."},
    [VERDICT_PLAIN_FLAG] = {"plain_flag", SEVERITY_WARNING,
                            "A flag is set or tested with a plain access:",
                            "\nEach is one instruction, so this code works as a flag. PTX promises "
                            "that only if both are volatile or atomic."},
    [VERDICT_HEAP_REUSE] = {"heap_reuse", SEVERITY_NOTE,
                            "Separate calls of malloc gave the same address to", ""},
    [VERDICT_FLOAT_ORDER] = {"float_order", SEVERITY_NOTE,
                             "Floating-point atomics add in the order of arrival:",
                             "\nEach addition rounds, so the sum can differ from run to run."},
};

static void report(const struct replay *replay, const struct tally *tally, enum verdict verdict,
                   struct findings *findings)
{
    const struct conflict_pair *pair = &tally->example;
    bool is_harmless = verdict == VERDICT_WRITTEN_BACK || verdict == VERDICT_PLAIN_FLAG;
    bool is_race = verdict == VERDICT_RACE || verdict == VERDICT_IN_STEP || is_harmless;
    bool is_theirs =
        is_race && replay->program.library && (is_harmless || is_beyond_callers(replay, pair));
    const struct wording *wording = &wordings[verdict];
    bool is_swapped = pair->accesses[0].opcode_id > pair->accesses[1].opcode_id;
    const struct access *first = &pair->accesses[is_swapped];
    const struct access *second = &pair->accesses[!is_swapped];
    struct finding *finding =
        findings_add(findings, is_theirs ? "library_race" : wording->kind,
                     is_theirs ? SEVERITY_NOTE : wording->severity, first->opcode_id, tally->count);
    finding_relate(finding, "other", second->opcode_id);

    buffer_printf(&finding->message, "%s ", wording->opening);
    describe_access(replay, first, "access", finding);
    buffer_puts(&finding->message, " and ");
    describe_access(replay, second, "other_access", finding);

    const char *space = pair->address & IN_SHARED ? "shared" : "global";
    uint64_t address = pair->address & ~IN_SHARED;
    buffer_printf(&finding->message, ".\nThey meet at %s address 0x%" PRIx64 ".", space, address);
    json_put_string(&finding->facts, "space", space);
    json_put_format(&finding->facts, "address", "0x%" PRIx64, address);
    finding->group =
        verdict == VERDICT_RACE ? explain_race(replay, pair, finding).name : wording->kind;
    finding->groups_loosely = finding->severity != SEVERITY_ERROR;
    buffer_puts(&finding->message, wording->closing);
    if (is_race && replay->program.library) {
        buffer_printf(&finding->message, "\nBoth are in the code of %s.", replay->program.library);
        json_put_string(&finding->facts, "library", replay->program.library);
    }
    if (is_theirs)
        buffer_printf(&finding->message, " Its callers cannot mend this.%s",
                      excuse_for(pair, verdict));
}

void conflicts_report(const struct replay *replay, struct findings *findings)
{
    /* All that follows a wait which could not be replayed has that one cause. */
    struct tally unsure = {0};
    for (size_t i = 0; i < replay->conflicts.capacity; i++) {
        const struct conflict *conflict = replay->conflicts.slots[i].value;
        for (enum verdict verdict = 0; conflict && verdict < VERDICT_COUNT; verdict++) {
            const struct tally *tally = &conflict->tallies[verdict];
            bool is_settled = strcmp(wordings[verdict].kind, "unknown") == 0 &&
                              conflict->tallies[VERDICT_RACE].count;
            if (!tally->count || is_settled)
                continue;
            if (verdict != VERDICT_UNKNOWN || !tally->example.is_unsure) {
                report(replay, tally, verdict, findings);
                continue;
            }
            unsure.example = unsure.count ? unsure.example : tally->example;
            unsure.count += tally->count;
        }
    }
    if (unsure.count)
        report(replay, &unsure, VERDICT_UNKNOWN, findings);
}
