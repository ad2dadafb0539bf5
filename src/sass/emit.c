#include "sass/emit.h"

#include "base/util.h"
#include "sass/encode.h"

#define UNBOUND UINT32_MAX
#define AMONG_DETOURS (UINT32_C(1) << 31) /* marks a position until they are placed */

struct fixup {
    enum fixup_kind kind;
    uint32_t position;
    struct label label;
};

void emitter_init(struct emitter *e, const struct sass_arch *arch)
{
    *e = (struct emitter){
        .arch = arch, .dialect = sass_dialect_of(arch), .next_guard = {REG_PT, false}};
}

void emitter_free(struct emitter *e)
{
    array_free(&e->words);
    array_free(&e->detours);
    array_free(&e->labels);
    array_free(&e->fixups);
}

static bool has_failed(const struct emitter *e)
{
    return e->error || e->words.failed || e->detours.failed || e->labels.failed || e->fixups.failed;
}

void emit_verbatim(struct emitter *e, struct sass_word word)
{
    array_push(&e->words, word);
    e->can_stretch = false;
}

static void append_scheduled(struct emitter *e, struct sass_word word, unsigned stall)
{
    sass_set(&word, SASS_STALL, stall);
    array_push(&e->words, word);
    e->cycle += stall;
    e->can_stretch = !e->words.failed;
}

static void stall_until(struct emitter *e, uint32_t cycle)
{
    if (e->cycle < cycle && e->can_stretch) {
        struct sass_word *last = emitted_word(e, emit_position(e) - 1);
        uint64_t stall = sass_get(*last, SASS_STALL);
        uint64_t added = min_u64(cycle - e->cycle, SASS_MAX_STALL - stall);
        sass_set(last, SASS_STALL, stall + added);
        e->cycle += (uint32_t)added;
    }
    while (e->cycle < cycle)
        append_scheduled(e, encode_nop(), (unsigned)min_u64(cycle - e->cycle, SASS_MAX_STALL));
}

void emit_begin(struct emitter *e, unsigned scoreboard, unsigned cycles, unsigned waits)
{
    e->scoreboard = (uint8_t)scoreboard;
    e->next_waits = (uint8_t)waits;
    stall_until(e, e->cycle + (uint32_t)max_u64(cycles, SASS_SCOREBOARD_DELAY));
}

void emit_if(struct emitter *e, struct sass_predicate guard)
{
    e->next_guard = guard;
}

static void wait_for_scoreboard(struct emitter *e)
{
    if (e->scoreboard_busy)
        e->next_waits |= 1U << e->scoreboard;
    e->scoreboard_busy = false;
    e->being_read = (struct regset){0};
    e->being_written = (struct regset){0};
}

static void wait_for_operands(struct emitter *e, const struct sass_insn *insn)
{
    uint32_t ready = insn->flow == FLOW_NEXT ? 0 : e->all_ready;
    REGSET_FOR_EACH (reg, &insn->uses)
        ready = (uint32_t)max_u64(ready, e->readable[reg]);
    REGSET_FOR_EACH (reg, &insn->defs)
        ready = (uint32_t)max_u64(ready, e->writable[reg]);
    stall_until(e, ready);

    if (insn->flow != FLOW_NEXT || regset_overlaps(&insn->uses, &e->being_written) ||
        regset_overlaps(&insn->defs, &e->being_written) ||
        regset_overlaps(&insn->defs, &e->being_read))
        wait_for_scoreboard(e);
}

static void note_in_flight(struct emitter *e, const struct sass_insn *insn, struct sass_word *word)
{
    bool reads = regset_next(&insn->uses, 0) < REG_END;
    bool writes = regset_next(&insn->defs, 0) < REG_END;
    if (insn->flags & INSN_ASYNC && (reads || writes)) {
        sass_set(word, writes ? SASS_WRITE_SCOREBOARD : SASS_READ_SCOREBOARD, e->scoreboard);
        regset_add(&e->being_read, &insn->uses);
        regset_add(&e->being_written, &insn->defs);
        e->scoreboard_busy = true;
        if (insn->latency == 0)
            return;
    }
    uint32_t read = e->cycle + SASS_READ_CYCLES;
    uint32_t written = e->cycle + insn->latency;
    REGSET_FOR_EACH (reg, &insn->uses)
        e->writable[reg] = (uint32_t)max_u64(e->writable[reg], read);
    REGSET_FOR_EACH (reg, &insn->defs)
        e->readable[reg] = e->writable[reg] = written;
    e->all_ready = (uint32_t)max_u64(e->all_ready, writes ? written : reads ? read : 0);
}

void emit(struct emitter *e, struct sass_word word)
{
    word = encode_guarded(word, e->next_guard);
    e->next_guard = (struct sass_predicate){REG_PT, false};
    const struct sass_insn *insn = decode_cached(&e->decoded, e->arch, word);
    if (!insn) {
        e->error = "a probe's instruction is not in the decoder's tables";
        return;
    }
    wait_for_operands(e, insn);
    sass_set(&word, SASS_WAIT_MASK, e->next_waits);
    e->next_waits = 0;
    note_in_flight(e, insn, &word);
    append_scheduled(e, word, insn->flow == FLOW_NEXT ? SASS_SCOREBOARD_DELAY : SASS_BRANCH_STALL);
}

void emit_drain(struct emitter *e)
{
    stall_until(e, e->all_ready);
    wait_for_scoreboard(e);
    if (e->next_waits)
        emit(e, encode_nop());
}

struct label emit_label(struct emitter *e)
{
    uint32_t position = UNBOUND;
    struct label label = {(uint32_t)e->labels.count};
    array_push(&e->labels, position);
    return label;
}

void emit_bind(struct emitter *e, struct label label)
{
    emit_drain(e);
    e->can_stretch = false;
    if (!has_failed(e))
        e->labels.items[label.id] = emit_position(e);
}

void emit_fixup(struct emitter *e, enum fixup_kind kind, struct label label)
{
    struct fixup fixup = {kind, emit_position(e) - 1, label};
    array_push(&e->fixups, fixup);
}

struct detour emit_begin_detour(struct emitter *e, struct sass_predicate condition)
{
    struct label start = emit_label(e);
    emit_if(e, condition);
    emit(e, encode_branch());
    emit_fixup(e, FIXUP_OFFSET, start);
    emit_bind(e, start);
    return (struct detour){emit_position(e), start.id, e->fixups.count};
}

static void move_position(uint32_t *position, uint32_t from, uint32_t to)
{
    if (*position != UNBOUND && *position >= from)
        *position += to - from;
}

/* Moves what lies at `from` or beyond, among the labels and fixups that `since` says. */
static void move_positions(struct emitter *e, struct detour since, uint32_t from, uint32_t to)
{
    for (size_t i = since.first_label; i < e->labels.count; i++)
        move_position(&e->labels.items[i], from, to);
    for (size_t i = since.first_fixup; i < e->fixups.count; i++)
        move_position(&e->fixups.items[i].position, from, to);
}

void emit_end_detour(struct emitter *e, struct detour detour)
{
    struct label back = emit_label(e);
    emit(e, encode_branch());
    emit_fixup(e, FIXUP_OFFSET, back);
    if (has_failed(e))
        return;
    move_positions(e, detour, detour.first_word, AMONG_DETOURS + (uint32_t)e->detours.count);
    for (uint32_t i = detour.first_word; i < emit_position(e); i++)
        array_push(&e->detours, *emitted_word(e, i));
    e->words.count = detour.first_word;
    emit_bind(e, back);
}

void emit_place_detours(struct emitter *e)
{
    move_positions(e, (struct detour){0}, AMONG_DETOURS, emit_position(e));
    for (size_t i = 0; i < e->detours.count; i++)
        emit_verbatim(e, e->detours.items[i]);
}

static void retarget(struct emitter *e, uint32_t position, int64_t address)
{
    int64_t next = ((int64_t)position + 1) * SASS_WORD_BYTES;
    if (!has_failed(e) && !sass_set_offset(e->arch, emitted_word(e, position), address - next))
        e->error = "a branch is out of range";
}

void emit_retarget(struct emitter *e, int64_t address)
{
    retarget(e, emit_position(e) - 1, address);
}

bool emit_finish(struct emitter *e, struct error *err)
{
    const struct fixup *fixups = e->fixups.items;
    for (size_t i = 0; i < e->fixups.count && !has_failed(e); i++) {
        uint32_t target = e->labels.items[fixups[i].label.id];
        int64_t address = (int64_t)target * SASS_WORD_BYTES;
        if (target == UNBOUND)
            e->error = "a label was never bound";
        else if (fixups[i].kind == FIXUP_OFFSET)
            retarget(e, fixups[i].position, address);
        else
            sass_set(emitted_word(e, fixups[i].position), SASS_IMMEDIATE, (uint64_t)address);
    }
    if (e->error)
        return fail(err, "%s", e->error);
    return has_failed(e) ? fail_memory(err) : true;
}
