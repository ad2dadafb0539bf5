/* Whether each mbarrier gets the bytes that it expects, in all and in each phase. */
#include "analysis/tma/traffic.h"
#include "base/util.h"
#include "code/operands.h"
#include "sass/tma.h"

#include <inttypes.h>

enum {
    MAX_CLUSTER_CTAS = 16,
};

struct barrier_key {
    uint32_t cluster; /* the number of its first CTA */
    uint32_t address;
};

struct bytes {
    uint64_t expected;
    uint64_t delivered;
};

struct share_key {
    struct barrier_key barrier;
    uint32_t warp;
};

/* What one warp does to a barrier. It must wait for something before it uses a barrier again, so
   each phase of its share ends at one of its waits. */
struct share {
    struct bytes total;
    ARRAY(struct bytes) at_waits; /* the totals so far */
    uint32_t waits;               /* of the warp, when it last used the barrier */
    uint32_t phases;              /* those in which it has expected bytes */
    bool has_waited;              /* since it last expected bytes */
    bool was_level;               /* at one of those waits */
    size_t uneven_end;            /* in `at_waits`, plus one: the first phase that was not level */
};

struct ledger {
    struct bytes total;
    uint32_t expecter; /* the lowest opcode ids that did either, plus one */
    uint32_t deliverer;
    uint32_t arriving_expectations;
    bool expects_without_arriving;
    bool has_unknown_sizes;

    /* Summed up from the shares, at the end. */
    uint32_t warps;
    uint32_t phases;
    bool has_unlevel_share;
    bool has_irregular_share;
    struct bytes at_uneven_phase;
};

void tma_barriers_start(struct traffic *traffic)
{
    traffic->barriers.item_size = sizeof(struct ledger);
    traffic->shares.item_size = sizeof(struct share);
    traffic->clusters.item_size = sizeof(uint32_t);
    traffic->waits.item_size = sizeof(uint32_t);
    traffic->arrivals.item_size = sizeof(uint32_t);
}

static bool is_level(struct bytes bytes)
{
    return bytes.expected == bytes.delivered;
}

/* The share that a warp is about to add to, with its waits noted. */
static struct share *open_share(struct traffic *traffic, struct share_key key)
{
    struct share *share = item_for(traffic, &traffic->shares, KEY_OF(key));
    const uint32_t *waits = dictionary_find(&traffic->waits, KEY_OF(key.warp));
    if (!share || !waits || *waits == share->waits)
        return share;
    share->waits = *waits;
    share->has_waited = true;
    share->was_level |= is_level(share->total);
    array_push(&share->at_waits, share->total);
    traffic->failed |= share->at_waits.failed;
    return share;
}

static void expect(struct traffic *traffic, struct barrier_key key, uint32_t bytes, bool arrives,
                   const struct record *record)
{
    struct ledger *ledger = item_for(traffic, &traffic->barriers, KEY_OF(key));
    struct share *share = open_share(traffic, (struct share_key){key, record->warp});
    if (!ledger || !share)
        return;
    if (share->phases > 0 && share->has_waited && !share->was_level && !share->uneven_end)
        share->uneven_end = share->at_waits.count;
    share->phases += share->phases == 0 || share->has_waited;
    share->has_waited = share->was_level = false;
    share->total.expected += bytes;
    ledger->total.expected += bytes;
    ledger->arriving_expectations += arrives;
    ledger->expects_without_arriving |= !arrives;
    keep_lowest(&ledger->expecter, record->opcode_id);
}

static void deliver(struct traffic *traffic, uint32_t cluster, struct delivery delivery,
                    const struct record *record)
{
    uint32_t named = delivery.barrier >> CLUSTER_RANK_SHIFT;
    FOR_EACH_LANE (rank, delivery.multicast ? delivery.multicast : BIT(named % MAX_CLUSTER_CTAS)) {
        struct barrier_key key = {cluster,
                                  rank << CLUSTER_RANK_SHIFT | shared_offset(delivery.barrier)};
        struct ledger *ledger = item_for(traffic, &traffic->barriers, KEY_OF(key));
        struct share *share = open_share(traffic, (struct share_key){key, record->warp});
        if (!ledger || !share)
            return;
        share->total.delivered += delivery.bytes;
        ledger->total.delivered += delivery.bytes;
        ledger->has_unknown_sizes |= delivery.bytes == 0;
        keep_lowest(&ledger->deliverer, record->opcode_id);
    }
}

static void add_init(struct traffic *traffic, const struct record *record,
                     const struct sass_insn *insn, struct sass_amount negated_count)
{
    uint32_t offset = shared_offset(operand_address(record, insn, 0));
    uint32_t count = sass_mbarrier_count(operand_amount(&record->registers, negated_count, 0));
    uint32_t *most = item_for(traffic, &traffic->arrivals, KEY_OF(offset));
    if (most)
        *most = (uint32_t)max_u64(*most, count);
}

static void add_sync(struct traffic *traffic, uint32_t cluster, const struct record *record,
                     const struct sass_insn *insn)
{
    struct sass_sync sync = sass_describe_sync(insn);
    bool is_wait = sync.kind == SYNC_MBARRIER_TEST || sync.waits;
    uint32_t *waits = is_wait ? item_for(traffic, &traffic->waits, KEY_OF(record->warp)) : NULL;
    if (waits)
        ++*waits;
    if (sync.kind == SYNC_MBARRIER_INIT)
        add_init(traffic, record, insn, sync.negated_count);
    if (sync.kind != SYNC_MBARRIER_UPDATE)
        return;
    FOR_EACH_LANE (lane, record->active_mask) {
        uint32_t expected = operand_amount(&record->registers, sync.expected_bytes, lane);
        struct delivery by_hand = {
            .barrier = operand_address(record, insn, lane),
            .bytes = operand_amount(&record->registers, sync.completed_bytes, lane)};
        if (by_hand.bytes > 0)
            deliver(traffic, cluster, by_hand, record);
        if (expected > 0)
            expect(traffic, (struct barrier_key){cluster, by_hand.barrier}, expected,
                   operand_amount(&record->registers, sync.arrivals, lane) > 0, record);
    }
}

void tma_barriers_add(struct traffic *traffic, struct cluster_place place,
                      const struct record *record)
{
    const struct sass_insn *insn = decoded_at(&traffic->code, record->opcode_id);
    uint32_t *ranks = item_for(traffic, &traffic->clusters, KEY_OF(place.cluster));
    if (ranks)
        *ranks |= BIT(place.rank % MAX_CLUSTER_CTAS);

    struct delivery deliveries[WARP_LANES];
    for (unsigned i = operand_deliveries(record, insn, deliveries); i-- > 0;)
        deliver(traffic, place.cluster, deliveries[i], record);
    if (record->type == MODE_OPERANDS)
        add_sync(traffic, place.cluster, record, insn);
}

static bool loads_im2col(const struct sass_insn *insn)
{
    struct sass_tma tma;
    return insn->op == OP_UTMALDG && sass_tma_operands(insn, &tma) && tma.is_im2col;
}

static bool moves_unknown_bytes(const struct sass_insn *insn)
{
    return insn->op == OP_UGETNEXTWORKID ||
           (insn->op == OP_UTMALDG && sass_describe_sync(insn).kind == SYNC_UNKNOWN);
}

static bool counts_bytes(const struct sass_insn *insn)
{
    enum sass_sync_kind kind = sass_describe_sync(insn).kind;
    return kind == SYNC_MBARRIER_UPDATE || kind == SYNC_PLAIN_COPY || insn->op == OP_UTMALDG;
}

/* The barriers that one pair of instructions leaves out of balance. */
struct imbalance {
    uint64_t barriers;
    struct barrier_key example; /* the lowest */
    struct ledger ledger;
};

static bool has_whole_cluster(const struct traffic *traffic, struct barrier_key key)
{
    const uint32_t *ranks = dictionary_find(&traffic->clusters, KEY_OF(key.cluster));
    return ranks &&
           (uint64_t)__builtin_popcount(*ranks) == launch_ctas_per_cluster(traffic->launch);
}

static void add_imbalance(struct traffic *traffic, struct dictionary *imbalances,
                          struct barrier_key key, const struct ledger *ledger)
{
    uint32_t cause[] = {ledger->expecter, ledger->deliverer,
                        ledger->total.expected > ledger->total.delivered, is_level(ledger->total)};
    struct imbalance *imbalance = item_for(traffic, imbalances, KEY_OF(cause));
    if (!imbalance)
        return;
    struct barrier_key known = imbalance->example;
    if (imbalance->barriers++ == 0 || key.cluster < known.cluster ||
        (key.cluster == known.cluster && key.address < known.address)) {
        imbalance->example = key;
        imbalance->ledger = *ledger;
    }
}

static void report_imbalance(const struct imbalance *imbalance, bool is_whole,
                             struct findings *findings)
{
    const struct ledger *ledger = &imbalance->ledger;
    uint32_t offset = shared_offset(imbalance->example.address);
    struct finding *finding = findings_add(
        findings, "byte_mismatch", is_whole ? SEVERITY_ERROR : SEVERITY_WARNING,
        (ledger->expecter ? ledger->expecter : ledger->deliverer) - 1, imbalance->barriers);
    if (ledger->expecter && ledger->deliverer)
        finding_relate(finding, "transfer", ledger->deliverer - 1);
    json_put_unsigned(&finding->facts, "barrier", offset);
    bool evens_out = is_level(ledger->total);
    struct bytes bytes = evens_out ? ledger->at_uneven_phase : ledger->total;
    uint64_t expected = bytes.expected, delivered = bytes.delivered;
    json_put_unsigned(&finding->facts, "expected_bytes", expected);
    json_put_unsigned(&finding->facts, "delivered_bytes", delivered);
    buffer_printf(&finding->message,
                  "The barrier at 0x%x expects %" PRIu64 " bytes %s, but gets %" PRIu64
                  ".\n%s This holds for %" PRIu64 " barrier%s of the grid.",
                  offset, expected, evens_out ? "up to the end of one phase" : "in all", delivered,
                  evens_out ? "A later phase makes up for it, so one ends at the wrong time."
                  : expected > delivered ? "A phase never ends."
                                         : "A phase may end before its data is there, or never.",
                  imbalance->barriers, plural_s(imbalance->barriers));
    if (!is_whole)
        buffer_puts(&finding->message, "\nThe rest may be in the part that the trace lacks.");
}

/* What each phase needs, or 0 if no init was seen. */
static uint32_t arrivals_of(const struct traffic *traffic, struct barrier_key key)
{
    uint32_t offset = shared_offset(key.address);
    const uint32_t *arrivals = dictionary_find(&traffic->arrivals, KEY_OF(offset));
    return arrivals ? *arrivals : 0;
}

/* Whether its waits cut the share into that many equal parts. */
static bool is_regular(const struct share *share, uint64_t phases)
{
    uint64_t phase = 1;
    for (size_t i = 0; i < share->at_waits.count && phase < phases; i++) {
        const struct bytes *so_far = &share->at_waits.items[i];
        phase += so_far->expected * phases == share->total.expected * phase &&
                 so_far->delivered * phases == share->total.delivered * phase;
    }
    return phase >= phases;
}

static struct ledger *ledger_of_share(const struct traffic *traffic, size_t number,
                                      struct barrier_key *barrier)
{
    struct share_key key;
    dictionary_copy_key(&traffic->shares, number, &key);
    *barrier = key.barrier;
    return dictionary_find(&traffic->barriers, KEY_OF(key.barrier));
}

static void sum_up_shares(const struct traffic *traffic)
{
    struct barrier_key key;
    for (size_t i = 0; i < traffic->shares.count; i++) {
        const struct share *share = dictionary_item(&traffic->shares, i);
        struct ledger *ledger = ledger_of_share(traffic, i, &key);
        ledger->warps++;
        ledger->phases = (uint32_t)max_u64(ledger->phases, share->phases);
        ledger->has_unlevel_share |= share->uneven_end || !is_level(share->total);
        if (share->uneven_end)
            ledger->at_uneven_phase = share->at_waits.items[share->uneven_end - 1];
    }
    for (size_t i = 0; i < traffic->shares.count; i++) {
        struct ledger *ledger = ledger_of_share(traffic, i, &key);
        /* Warps that take turns to expect see only some of the phases each. */
        uint32_t arrivals = arrivals_of(traffic, key);
        uint64_t phases =
            max_u64(ledger->phases, arrivals ? ledger->arriving_expectations / arrivals : 0);
        ledger->has_irregular_share |= !is_regular(dictionary_item(&traffic->shares, i), phases);
    }
}

/* Whether a barrier whose totals agree may have phases whose errors cancel. It has none if each
   warp delivers what it expects itself, or if several warps each do the same in every phase. */
static bool has_doubtful_phases(const struct ledger *ledger)
{
    return ledger->has_unlevel_share && (ledger->warps == 1 || ledger->has_irregular_share);
}

/* Whether each time that it is told to expect bytes is a phase of its own. */
static bool has_known_phases(const struct traffic *traffic, struct barrier_key key,
                             const struct ledger *ledger)
{
    return ledger->warps == 1 && !ledger->expects_without_arriving &&
           arrivals_of(traffic, key) == 1;
}

static void report_unchecked(struct findings *findings, uint32_t id_plus_one, const char *message)
{
    if (id_plus_one > 0)
        buffer_puts(&findings_add(findings, "unknown", SEVERITY_NOTE, id_plus_one - 1, 0)->message,
                    message);
}

static void report_barriers(struct traffic *traffic, bool is_whole, struct findings *findings)
{
    struct dictionary imbalances = {.item_size = sizeof(struct imbalance)};
    uint64_t expected = 0, delivered = 0, checked = 0;
    uint32_t lacks_block = 0, lacks_phases = 0;
    sum_up_shares(traffic);
    for (size_t i = 0; i < traffic->barriers.count; i++) {
        const struct ledger *ledger = dictionary_item(&traffic->barriers, i);
        struct barrier_key key;
        dictionary_copy_key(&traffic->barriers, i, &key);
        uint32_t user = (ledger->expecter ? ledger->expecter : ledger->deliverer) - 1;
        if (!traffic->sees_all_bytes || ledger->has_unknown_sizes)
            continue;
        if (!has_whole_cluster(traffic, key)) {
            keep_lowest(&lacks_block, user);
            continue;
        }
        checked++;
        expected += ledger->total.expected;
        delivered += ledger->total.delivered;
        bool is_doubtful = has_doubtful_phases(ledger);
        if (!is_level(ledger->total) || (is_doubtful && has_known_phases(traffic, key, ledger)))
            add_imbalance(traffic, &imbalances, key, ledger);
        else if (is_doubtful)
            keep_lowest(&lacks_phases, user);
    }
    report_unchecked(findings, lacks_block,
                     "A block of this barrier's cluster has no records, so it is not checked.");
    report_unchecked(findings, lacks_phases,
                     "This barrier's totals agree, but its phases differ and cannot be told "
                     "apart, so they are not checked one by one.");
    for (size_t i = 0; i < imbalances.count; i++)
        report_imbalance(dictionary_item(&imbalances, i), is_whole, findings);
    dictionary_free(&imbalances);

    json_put_unsigned(&findings->facts, "barriers", traffic->barriers.count);
    json_put_unsigned(&findings->facts, "checked_barriers", checked);
    json_put_unsigned(&findings->facts, "expected_bytes", expected);
    json_put_unsigned(&findings->facts, "delivered_bytes", delivered);
    buffer_printf(&findings->summary,
                  "Barriers checked: %" PRIu64 " of %zu. They expect %" PRIu64
                  " bytes and get %" PRIu64 ".\n",
                  checked, traffic->barriers.count, expected, delivered);
}

void tma_barriers_report(struct traffic *traffic, bool is_whole, struct findings *findings)
{
    uint32_t unmodelled = kernel_find(traffic->launch->kernel, moves_unknown_bytes);
    bool is_narrowed = kernel_leaves_out(traffic->launch->kernel, counts_bytes);
    findings_add_unmodelled(findings, unmodelled,
                            "The bytes that this instruction moves are not modelled, so no barrier "
                            "is checked.");
    findings_add_unmodelled(findings, kernel_find(traffic->launch->kernel, loads_im2col),
                            "The bytes of an im2col load are not modelled, so the barriers that it "
                            "fills are not checked.");
    if (is_narrowed)
        findings_add_narrowed(findings, "no barrier is checked");
    traffic->sees_all_bytes = unmodelled == NO_INSTRUCTION && !is_narrowed;
    report_barriers(traffic, is_whole, findings);
}

void tma_barriers_free(struct traffic *traffic)
{
    dictionary_free(&traffic->barriers);
    for (size_t i = 0; i < traffic->shares.count; i++)
        array_free(&((struct share *)dictionary_item(&traffic->shares, i))->at_waits);
    dictionary_free(&traffic->shares);
    dictionary_free(&traffic->clusters);
    dictionary_free(&traffic->waits);
    dictionary_free(&traffic->arrivals);
}
