#include "rewrite/scratch.h"

#include "base/modes.h"
#include "base/util.h"
#include "sass/encode.h"

enum {
    MAX_REGISTERS = 255,
    REGISTER_GRANULE = 8,
    /* Each quarter of an SM has this many registers for each lane. */
    QUARTER_REGISTERS = 512,
    SMALLEST_TWIN = 16, /* what the prologue needs */
    PAIR_BYTES = 8,
    RPC_SAVE_CYCLES = 15,
};

#define EVEN_BITS UINT64_C(0x5555555555555555)

uint32_t scratch_register_count(const struct sass_dialect *dialect, uint32_t registers)
{
    uint64_t allocated = round_up(max_u64(registers, 1), REGISTER_GRANULE);
    uint64_t warps = min_u64(QUARTER_REGISTERS / allocated, dialect->warps_per_quarter);
    uint64_t ceiling = QUARTER_REGISTERS / warps / REGISTER_GRANULE * REGISTER_GRANULE;
    uint64_t wanted = max_u64(round_up(registers, 2) + 2UL * SCRATCH_PAIRS, SMALLEST_TWIN);
    return (uint32_t)min_u64(wanted, min_u64(ceiling, MAX_REGISTERS));
}

/* The highest free pair, or RZ. Spare registers are the highest, and probes with the same scratch
 * share one refill routine. */
static sass_reg highest_pair(const struct regset *avoid, unsigned limit)
{
    for (unsigned i = (unsigned)divide_up(limit, 64); i-- > 0;) {
        uint64_t usable = ~avoid->words[i];
        if (limit < 64 * (i + 1))
            usable &= (UINT64_C(1) << (limit % 64)) - 1;
        uint64_t pairs = usable & usable >> 1 & EVEN_BITS;
        if (pairs)
            return (sass_reg)(64 * i + 63 - (unsigned)__builtin_clzll(pairs));
    }
    return REG_RZ;
}

static sass_reg highest_predicate(const struct regset *avoid)
{
    for (sass_reg reg = REG_PT; reg-- > REG_P0;) {
        if (!regset_has(avoid, reg))
            return reg;
    }
    return REG_PT;
}

/* The registers to avoid in each attempt, from the cheapest attempt to the most costly. */
enum preference {
    DEAD_AND_IDLE,
    DEAD,
    IDLE,
    ANY,
    PREFERENCES,
};

static void list_preferences(const struct function *function, struct point point,
                             const struct regset *keep, struct regset avoid[PREFERENCES])
{
    struct regset busy = {0};
    for (unsigned i = 0; i < SASS_SCOREBOARDS; i++)
        regset_add(&busy, &point.hazards->scoreboarded[i]);

    avoid[ANY] = function_untouchable(function, point.index, point.hazards);
    regset_add(&avoid[ANY], keep);
    regset_insert(&avoid[ANY], function->spill_base);
    avoid[IDLE] = avoid[DEAD] = avoid[ANY];
    regset_add(&avoid[IDLE], &busy);
    regset_add(&avoid[DEAD], point.live);
    avoid[DEAD_AND_IDLE] = avoid[DEAD];
    regset_add(&avoid[DEAD_AND_IDLE], &busy);
}

struct regset scratch_dead(const struct function *function, struct point point)
{
    struct regset avoid[PREFERENCES];
    struct regset dead = {0};
    list_preferences(function, point, &dead, avoid);
    for (sass_reg reg = REG_R0; reg < point.hazards->register_limit; reg++)
        regset_insert(&dead, reg);
    for (sass_reg reg = REG_P0; reg != REG_PT; reg++)
        regset_insert(&dead, reg);
    regset_remove(&dead, &avoid[DEAD]);
    return dead;
}

static sass_reg take_pair(struct regset avoid[PREFERENCES], unsigned limit, enum preference last)
{
    sass_reg pair = REG_RZ;
    for (unsigned i = 0; i <= last && pair == REG_RZ; i++)
        pair = highest_pair(&avoid[i], limit);
    for (unsigned i = 0; i < PREFERENCES; i++)
        regset_insert(&avoid[i], pair);
    return pair;
}

/* Sharing a scoreboard is safe, but the probe then waits for the program's operations too. */
static uint8_t quietest_scoreboard(const struct function *function, struct point point)
{
    unsigned all = BIT(SASS_SCOREBOARDS) - 1;
    unsigned uncounted = all & ~function->counted_scoreboards;
    unsigned idle = all & ~point.hazards->busy_scoreboards;
    unsigned choices = idle ? idle : uncounted ? uncounted : all;
    return (uint8_t)(31 - __builtin_clz(choices));
}

bool scratch_find(const struct function *function, struct point point, const struct regset *keep,
                  struct scratch *scratch, struct error *err)
{
    return scratch_find_pairs(function, point, keep, SCRATCH_PAIRS, scratch, err);
}

bool scratch_find_pairs(const struct function *function, struct point point,
                        const struct regset *keep, unsigned needed, struct scratch *scratch,
                        struct error *err)
{
    struct regset avoid[PREFERENCES];
    list_preferences(function, point, keep, avoid);
    *scratch = (struct scratch){
        .predicate = REG_PT,
        .spill_base = function->spill_base,
        .scoreboard = quietest_scoreboard(function, point),
        .settle_cycles = point.hazards->settle_cycles,
        .saves_rpc = function_holds_rpc(function, point.index),
    };
    if (scratch->saves_rpc && function->spill_base == REG_RZ)
        return fail(err, "0x%x: it keeps a value that a probe has no stack to save on",
                    point.index * SASS_WORD_BYTES);

    sass_reg *pairs[SCRATCH_PAIRS] = {&scratch->address, &scratch->data, &scratch->link};
    enum preference costliest = function->spill_base != REG_RZ ? ANY : DEAD;
    for (unsigned i = 0; i < SCRATCH_PAIRS; i++) {
        sass_reg pair = *pairs[i] =
            take_pair(avoid, point.hazards->register_limit, i < needed ? costliest : DEAD_AND_IDLE);
        if (pair == REG_RZ && i < needed)
            return fail(err, "0x%x: no registers can be borrowed", point.index * SASS_WORD_BYTES);
        if (pair == REG_RZ)
            continue;
        scratch->waits |= sass_hazards_waits(point.hazards, pair);
        scratch->waits |= sass_hazards_waits(point.hazards, pair + 1);
        if (regset_has(point.live, pair) || regset_has(point.live, pair + 1))
            scratch->spilled |= BIT(i);
    }
    if (scratch_uses_stack(scratch))
        scratch->waits |= sass_hazards_waits(point.hazards, function->spill_base);

    for (unsigned i = 0; i < PREFERENCES && scratch->predicate == REG_PT; i++)
        scratch->predicate = highest_predicate(&avoid[i]);
    if (scratch->predicate == REG_PT)
        return fail(err, "0x%x: no predicate can be borrowed", point.index * SASS_WORD_BYTES);
    scratch->waits |= sass_hazards_waits(point.hazards, scratch->predicate);
    scratch->saves_predicate = regset_has(point.live, scratch->predicate);
    return true;
}

static void emit_spills(struct emitter *e, const struct scratch *scratch,
                        struct sass_word (*encode)(sass_reg pair, sass_reg base, int32_t offset))
{
    const sass_reg pairs[SCRATCH_PAIRS] = {scratch->address, scratch->data, scratch->link};
    for (int i = 0; i < SCRATCH_PAIRS; i++) {
        if (scratch->spilled & BIT(i))
            emit(e, encode(pairs[i], scratch->spill_base, -PAIR_BYTES * (i + 1)));
    }
}

static void spill_rpc(struct emitter *e, const struct scratch *scratch)
{
    for (unsigned half = 0; half < 2; half++)
        emit(e, encode_rpc_restore(scratch->data + half, half));
    emit(e, encode_spill(scratch->data, scratch->spill_base, SCRATCH_RPC_OFFSET));
}

static void reload_rpc(struct emitter *e, const struct scratch *scratch)
{
    emit(e, encode_reload(scratch->data, scratch->spill_base, SCRATCH_RPC_OFFSET));
    for (unsigned half = 0; half < 2; half++)
        emit(e, encode_rpc_save(half, scratch->data + half));
    emit_begin(e, scratch->scoreboard, RPC_SAVE_CYCLES, 0);
}

void scratch_borrow(struct emitter *e, const struct scratch *scratch, unsigned waits)
{
    emit_begin(e, scratch->scoreboard, scratch->settle_cycles, scratch->waits | waits);
    emit_spills(e, scratch, encode_spill);
    if (scratch->saves_rpc)
        spill_rpc(e, scratch);
    if (scratch->saves_predicate)
        emit(e, encode_save_predicate(scratch->link + 1, scratch->predicate));
}

void scratch_return(struct emitter *e, const struct scratch *scratch)
{
    if (scratch->saves_predicate)
        emit(e, encode_restore_predicate(scratch->predicate, scratch->link + 1));
    if (scratch->saves_rpc)
        reload_rpc(e, scratch);
    emit_spills(e, scratch, encode_reload);
    emit_drain(e);
}
