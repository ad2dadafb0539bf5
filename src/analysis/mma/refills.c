/* Judges whether a buffer is refilled or released while an MMA may still read it. */
#include "analysis/mma/pipeline.h"
#include "base/util.h"
#include "code/operands.h"

static void find_early_releases(struct pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->releases.count; i++) {
        struct release release;
        dictionary_copy_key(&pipeline->releases, i, &release);
        const struct guard *guard = dictionary_find(&pipeline->guards, KEY_OF(release.barrier));
        const struct operand *operand = dictionary_item(&pipeline->operands, release.operand);
        if (guard && !guard->counts_bytes && cells_in_common(&guard->written, &operand->read))
            mma_add_early_refill(pipeline, (struct early_refill){guard->transfer, release.arrival},
                                 release.mma, operand->start,
                                 *(const uint64_t *)dictionary_item(&pipeline->releases, i));
    }
}

static bool has_met_all(const struct pipeline *pipeline, struct meeting meeting, uint32_t warps)
{
    const struct named_barrier *named = &pipeline->named[meeting.barrier];
    uint32_t threads = (uint32_t)__builtin_popcount(named->users) * WARP_LANES;
    return meeting.number > 0 && !(warps & ~named->users) && !named->threads_vary &&
           (named->threads == 0 || named->threads == threads);
}

/* Judges a refill against the MMAs of other warpgroups, by the meeting before it. Returns false if
   that leaves doubt. A warp's own MMAs stand for those of its warpgroup. */
static bool judge_refill(struct pipeline *pipeline, struct refill_key key,
                         const struct sighting *refill, bool meetings_are_all)
{
    bool is_judged = true, is_early = false;
    for (uint32_t number = 0; number < pipeline->operands.count; number++) {
        const struct operand *operand = dictionary_item(&pipeline->operands, number);
        uint32_t own = (BIT(WARPGROUP_WARPS) - 1) << key.warpgroup * WARPGROUP_WARPS;
        uint32_t others = operand->readers & ~own;
        if (!others || !mma_operand_overlaps(operand, key.range))
            continue;
        if (!has_met_all(pipeline, key.met, others)) {
            is_judged = false;
            continue;
        }
        FOR_EACH_LANE (place, others) {
            struct unfinished_key wanted = {key.met, number, place / WARPGROUP_WARPS};
            const struct sighting *arrival = dictionary_find(&pipeline->unfinished, KEY_OF(wanted));
            is_judged &= !arrival;
            if (!arrival || !key.is_exact || !meetings_are_all || arrival->block != refill->block)
                continue;
            struct operand_key read;
            dictionary_copy_key(&pipeline->operands, number, &read);
            mma_add_early_refill(pipeline, (struct early_refill){key.opcode_id, arrival->opcode_id},
                                 read.opcode_id, operand->start, arrival->count);
            is_early = true;
            break;
        }
    }
    return is_judged || is_early;
}

static bool is_cluster_barrier(const struct sass_insn *insn)
{
    return sass_describe_sync(insn).kind == SYNC_CLUSTER_BARRIER;
}

/* Judges those that no mbarrier guards. Returns the first instruction that is left in doubt. */
static uint32_t judge_refills(struct pipeline *pipeline)
{
    bool meetings_are_all = !pipeline->has_plain_arrivals &&
                            kernel_find(pipeline->kernel, is_cluster_barrier) == NO_INSTRUCTION;
    uint32_t first = NO_INSTRUCTION;
    for (size_t i = 0; i < pipeline->refills.count; i++) {
        struct refill_key key;
        dictionary_copy_key(&pipeline->refills, i, &key);
        const struct guard *guard = dictionary_find(&pipeline->guards, KEY_OF(key.awaited));
        if ((!guard || guard->counts_bytes) &&
            !judge_refill(pipeline, key, dictionary_item(&pipeline->refills, i), meetings_are_all))
            first = (uint32_t)min_u64(first, key.opcode_id);
    }
    return first;
}

static void report_early_refill(struct early_refill refill, const struct refill_tally *tally,
                                struct findings *findings)
{
    bool is_release = refill.release != NO_INSTRUCTION;
    uint32_t offset = tally->cell * CELL_BYTES;
    struct finding *finding =
        findings_add(findings, is_release ? "released_early" : "refilled_early", SEVERITY_ERROR,
                     is_release ? refill.release : refill.write, tally->count);
    finding_relate(finding, "mma", tally->mma);
    finding_relate(finding, "refill", is_release ? refill.write : NO_INSTRUCTION);
    json_put_unsigned(&finding->facts, "shared_offset", offset);
    buffer_printf(&finding->message,
                  "This %s the buffer at 0x%x, which an MMA may still read.\n"
                  "No wgmma.wait_group between the two covers that MMA's group.",
                  is_release ? "arrival lets a transfer refill" : "instruction refills", offset);
}

static bool waits(const struct sass_insn *insn)
{
    enum sass_sync_kind kind = sass_describe_sync(insn).kind;
    return insn->flags & INSN_WGMMA_WAIT || kind == SYNC_MBARRIER_TEST ||
           kind == SYNC_NAMED_BARRIER;
}

static bool fills_operand(const struct pipeline *pipeline, const struct writer *writer)
{
    for (size_t i = 0; i < pipeline->operands.count; i++) {
        const struct operand *operand = dictionary_item(&pipeline->operands, i);
        if (cells_in_common(&writer->written, &operand->read))
            return true;
    }
    return false;
}

/* The first store or cp.async by which a warp that runs no MMA fills an operand. */
static uint32_t find_storing_producer(const struct pipeline *pipeline)
{
    uint32_t first = NO_INSTRUCTION;
    struct dictionary tried = {.item_size = sizeof(bool)};
    for (size_t i = 0; i < pipeline->warps.count; i++) {
        const struct warp *warp = dictionary_item(&pipeline->warps, i);
        for (size_t k = 0; !warp->has_multiplied && k < warp->recent_writers.count; k++) {
            uint32_t id = warp->recent_writers.items[k];
            const struct writer *writer = dictionary_find(&pipeline->writers, KEY_OF(id));
            if (id >= first || !writer->is_store || dictionary_find(&tried, KEY_OF(id)))
                continue;
            dictionary_add(&tried, KEY_OF(id));
            first = fills_operand(pipeline, writer) ? id : first;
        }
    }
    dictionary_free(&tried);
    return first;
}

void mma_report_refills(struct pipeline *pipeline, struct findings *findings)
{
    if (kernel_leaves_out(pipeline->kernel, waits)) {
        findings_add_narrowed(findings, "no refill is called early");
        return;
    }
    findings_add_unmodelled(findings, find_storing_producer(pipeline),
                            "This fills an operand of another warp's MMA without TMA, so it is not "
                            "checked whether the buffer was free. data_race checks that.");
    findings_add_unmodelled(findings, judge_refills(pipeline),
                            "This refills an operand of another warpgroup's MMA, and no barrier "
                            "shows whether the buffer was free. data_race checks that.");
    find_early_releases(pipeline);
    for (size_t i = 0; i < pipeline->early_refills.count; i++) {
        struct early_refill refill;
        dictionary_copy_key(&pipeline->early_refills, i, &refill);
        report_early_refill(refill, dictionary_item(&pipeline->early_refills, i), findings);
    }
}
