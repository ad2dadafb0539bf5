#include "analysis/race/mbarriers.h"

#include "sass/modifiers.h"

#include <stdlib.h>
#include <string.h>

enum {
    COUNT_LIMIT = 1 << 20, /* an mbarrier holds its count negated, above the lowest bit */
    PARITY_SHIFT = 31,
    PHASES_KEPT = 3,
};

static struct mbarrier *find(const struct warp *warp, uint32_t address)
{
    return id_map_get(&warp->cluster->mbarriers, address);
}

static void find_addresses(const struct warp_step *step, uint64_t addresses[WARP_LANES])
{
    const struct operation *operation = step->operation;
    bool may_be_remote = operation->role == ROLE_MBARRIER_ARRIVE &&
                         sass_get(operation->insn.word, ARRIVE_IS_REDUCTION);
    operand_addresses(step->operands, operation->memory, addresses);
    FOR_EACH_LANE (lane, may_be_remote ? 0 : step->lanes)
        addresses[lane] = block_address(step->warp->block->rank, addresses[lane]);
}

void mbarrier_init(const struct warp_step *step)
{
    struct cluster *cluster = step->warp->cluster;
    uint64_t addresses[WARP_LANES];
    find_addresses(step, addresses);
    uint32_t address = (uint32_t)addresses[__builtin_ctz(step->lanes)];

    size_t clock_bytes = sizeof(uint32_t) * cluster->replay->layout.size * (1 + PHASES_KEPT);
    struct mbarrier *barrier =
        id_map_obtain(&cluster->mbarriers, address, sizeof *barrier + clock_bytes);
    if (!barrier) {
        cluster->replay->failed = true;
        return;
    }
    uint64_t state = operand_uniform_pair(step->operands, step->operation->insn.operands[2].reg);
    barrier->expected = barrier->pending = COUNT_LIMIT - (uint32_t)state / 2 % COUNT_LIMIT;
    barrier->phase = (uint32_t)(state >> 32) >> PARITY_SHIFT; /* cuBLAS starts some at 1 */
    barrier->first_phase = barrier->phase;
    barrier->bytes = 0;
    cluster->has_changed = true;
}

static void count(struct cluster *cluster, struct mbarrier *barrier, int64_t arrivals,
                  int64_t expected_bytes)
{
    barrier->pending -= arrivals;
    barrier->bytes += expected_bytes;
    if (barrier->pending != 0 || barrier->bytes != 0)
        return;
    size_t size = cluster->replay->layout.size;
    memmove(barrier->clocks + size, barrier->clocks, PHASES_KEPT * size * sizeof *barrier->clocks);
    barrier->pending = barrier->expected;
    barrier->phase++;
    cluster->has_changed = true;
}

void mbarrier_arrive(const struct warp_step *step)
{
    const struct sass_insn *insn = &step->operation->insn;
    const uint32_t *numbers = operand_lanes(step->operands, insn->operands[2].reg, 0);
    uint64_t kind = sass_get(insn->word, ARRIVE_MODE);
    uint64_t addresses[WARP_LANES];
    find_addresses(step, addresses);

    const struct mbarrier *released = NULL;
    FOR_EACH_LANE (lane, step->lanes) {
        struct mbarrier *barrier = find(step->warp, (uint32_t)addresses[lane]);
        if (!barrier)
            continue;
        if (barrier != released)
            warp_release(step->warp, barrier->clocks);
        released = barrier;

        int64_t number = numbers[lane];
        int64_t arrivals = kind == SOME_ARRIVALS ? number : kind <= ONE_ARRIVAL;
        int64_t bytes = kind == ONE_ARRIVAL_EXPECTING_BYTES || kind == EXPECT_BYTES
                            ? number
                            : kind == EXPECT_COPIES;
        if (sass_get(insn->word, ARRIVE_DROPS))
            barrier->expected -= arrivals;
        count(step->warp->cluster, barrier, arrivals, kind == COMPLETE_BYTES ? -number : bytes);
    }
}

void mbarrier_arrive_after_copies(const struct warp_step *step)
{
    const struct warp *warp = step->warp;
    const struct replay *replay = warp->cluster->replay;
    uint64_t addresses[WARP_LANES];
    find_addresses(step, addresses);
    struct mbarrier *barrier = find(warp, (uint32_t)addresses[__builtin_ctz(step->lanes)]);
    if (!barrier)
        return;

    warp_release(warp, barrier->clocks);
    if (warp->copies.issued)
        barrier->clocks[replay->layout.copies + warp->index] = warp->copies.issued;
    bool delivers = sass_copy_arrival(&step->operation->insn) == COPY_ARRIVAL_COMPLETES_BYTE;
    for (int left = __builtin_popcount(step->lanes); left > 0; left--)
        count(warp->cluster, barrier, !delivers, -(int64_t)delivers);
}

void mbarrier_test(const struct warp_step *step)
{
    struct warp *warp = step->warp;
    const uint32_t *tokens =
        operand_lanes(step->operands, step->operation->insn.operands[2].reg, 0);
    uint64_t addresses[WARP_LANES];
    find_addresses(step, addresses);
    FOR_EACH_LANE (lane, step->lanes)
        warp->tests[lane] = (uint32_t)addresses[lane] | tokens[lane] >> PARITY_SHIFT;
    warp->testing |= step->lanes;
}

static bool comes_after(const struct warp *warp, const uint32_t *clock)
{
    for (uint32_t agent = 0; agent < warp->cluster->replay->layout.calls; agent++) {
        if (agent != warp->index && warp->clock[agent] < clock[agent])
            return false;
    }
    return true;
}

/* The clock of the phase whose end a successful test saw, or NULL if that is yet to come. */
static const uint32_t *phase_seen(const struct warp *warp, uint32_t test, bool may_be_stale)
{
    const struct mbarrier *barrier = find(warp, test & ~1U);
    if (!barrier)
        return NULL;
    size_t size = warp->cluster->replay->layout.size;
    const uint32_t *last = barrier->clocks + size;
    /* A warp that does not know that the phase before has ended may pass two phases early. */
    if (barrier->phase % 2 != test % 2)
        return barrier->phase - barrier->first_phase < 2 || comes_after(warp, last + size)
                   ? last
                   : last + 2 * size;

    /* A phase that has begun may have ended on the GPU, by arrivals or bytes that we miscount. */
    bool has_begun = barrier->pending != barrier->expected || barrier->bytes != 0;
    return may_be_stale && !has_begun && !comes_after(warp, last) ? last + size : NULL;
}

bool mbarriers_let_pass(const struct warp_step *step, bool may_be_stale)
{
    struct warp *warp = step->warp;
    uint32_t tested = warp->testing & step->active;
    if (!tested)
        return true;

    uint32_t passed = UINT32_MAX;
    FOR_EACH_LANE (lane, tested & record_uniform(step->operands, RACE_SUCCEEDED, 0)) {
        uint32_t test = warp->tests[lane];
        if (test != passed) {
            const uint32_t *phase = phase_seen(warp, test, may_be_stale);
            if (!phase)
                return false;
            clock_join(warp->cluster->replay, warp->clock, phase);
        }
        passed = test;
        warp->testing &= ~BIT(lane);
    }
    warp->testing &= ~tested;
    return true;
}

bool mbarrier_start_transfer(const struct warp *warp, uint32_t address, struct access *access)
{
    struct cluster *cluster = warp->cluster;
    struct mbarrier *barrier = find(warp, address);
    if (!barrier)
        return false;
    if (!barrier->agent) {
        struct block *owner = &cluster->blocks[address >> CLUSTER_RANK_SHIFT];
        barrier->agent = cluster->replay->layout.transfers + owner->rank * TRANSFER_AGENTS +
                         owner->transfer_agents++ % TRANSFER_AGENTS;
        if (owner->transfer_agents > TRANSFER_AGENTS &&
            access->opcode_id < cluster->replay->first_merged)
            cluster->replay->first_merged = access->opcode_id;
    }
    access->agent = barrier->agent & AGENT_MASK;
    access->clock = ++cluster->transfers;
    return true;
}

void mbarrier_deliver(const struct warp *warp, uint32_t address, const struct access *access,
                      uint64_t bytes)
{
    struct mbarrier *barrier = find(warp, address);
    warp_release(warp, barrier->clocks);
    barrier->clocks[access->agent] = access->clock;
    count(warp->cluster, barrier, 0, -(int64_t)bytes);
}
