/* Who last wrote each word that a warp might poll. */
#include "analysis/hang/sync_history.h"
#include "code/operands.h"
#include "sass/atomic.h"

enum {
    GENERATION_WORDS = 1 << 16,
    WIDEST_BULK_WRITE = 8,
    WORD_BYTES = 4,
};

/* A time is taken a little ahead of its write, so two that are close may be out of order. The
   value that a warp then sees tells which came last. */
struct writers {
    struct sync_op last;
    struct sync_op last_different;
};

static uint64_t key_of(struct location location)
{
    uint64_t shared = UINT64_C(1) << 63 | (uint64_t)location.cta << 24;
    return (location.is_shared ? shared | location.address % MBARRIER_BASE : location.address) &
           ~(uint64_t)(WORD_BYTES - 1);
}

static void keep_write(struct writers *writers, struct sync_op write)
{
    if (!write.happened)
        return;
    if (write.time >= writers->last.time) {
        struct sync_op earlier = writers->last;
        writers->last = write;
        write = earlier;
    }
    if (write.happened && write.amount != writers->last.amount &&
        write.time >= writers->last_different.time)
        writers->last_different = write;
}

static void log_write(struct sync_history *history, struct write_log *log, struct location location,
                      struct sync_op write)
{
    if (log->newer.count >= GENERATION_WORDS) {
        history->has_forgotten_writes |= log->older.count > 0;
        dictionary_free(&log->older);
        *log = (struct write_log){.older = log->newer};
    }
    uint64_t key = key_of(location);
    log->newer.item_size = sizeof(struct writers);
    struct writers *writers = dictionary_add(&log->newer, KEY_OF(key));
    if (writers)
        keep_write(writers, write);
}

struct sync_op sync_history_find_writer(const struct sync_history *history,
                                        struct location location, uint32_t word)
{
    const struct dictionary *all[] = {&history->flag_writes.older, &history->flag_writes.newer,
                                      &history->bulk_writes.older, &history->bulk_writes.newer};
    uint64_t key = key_of(location);
    struct writers found = {0};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        const struct writers *writers = dictionary_find(all[i], KEY_OF(key));
        if (writers) {
            keep_write(&found, writers->last_different);
            keep_write(&found, writers->last);
        }
    }
    bool was_overtaken = found.last.has_amount && found.last.amount != word &&
                         found.last_different.has_amount && found.last_different.amount == word;
    return was_overtaken ? found.last_different : found.last;
}

/* A failed compare-and-swap is a poll and no write, as is an atomic that changes nothing. */
static struct sync_op describe_write(const struct sync_history *history,
                                     const struct sass_insn *insn, const struct sass_memory *memory,
                                     const struct record *record, unsigned lane)
{
    sass_reg compared = REG_RZ;
    enum sass_atomic atomic = sass_describe_atomic(insn, &compared);
    uint32_t recorded = record->memory.values[lane][0];
    bool shows_old_word = record->memory.is_load;

    struct sync_op write = history->now;
    write.amount =
        atomic == ATOMIC_NONE ? recorded : operand_value(&history->registers, memory->data, lane);
    write.has_amount =
        atomic == ATOMIC_NONE || atomic == ATOMIC_EXCHANGE || atomic == ATOMIC_COMPARE_AND_SWAP;
    if (atomic == ATOMIC_COMPARE_AND_SWAP && shows_old_word)
        write.happened = recorded == operand_value(&history->registers, compared, lane);
    if (atomic == ATOMIC_EXCHANGE && shows_old_word)
        write.happened = recorded != write.amount;
    if (atomic == ATOMIC_ADD || atomic == ATOMIC_NEUTRAL_AT_ZERO)
        write.happened = write.amount != 0;
    return write;
}

void sync_history_add_writes(struct sync_history *history, struct warp_paths *paths,
                             const struct record *record)
{
    const struct sass_insn *insn = decoded_at(&paths->code, record->opcode_id);
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    if (insn->op == OP_UNKNOWN || sass_memory_operands(insn, memory) != 1 || !memory->stores ||
        memory->space == SPACE_LOCAL)
        return;

    const uint64_t *addresses = record->memory.addresses;
    unsigned first = (unsigned)__builtin_ctz(record->active_mask);
    unsigned last = WARP_LANES - 1 - (unsigned)__builtin_clz(record->active_mask);
    bool is_flag = memory->loads || addresses[first] == addresses[last];
    if (memory->size > (is_flag ? sizeof *record->memory.values : WIDEST_BULK_WRITE))
        return;

    struct location location = {
        .cta = record->warp / launch_warps_per_cta(paths->launch),
        .is_shared = memory->space == SPACE_SHARED,
    };
    struct write_log *log = is_flag ? &history->flag_writes : &history->bulk_writes;
    FOR_EACH_LANE (lane, record->active_mask) {
        struct sync_op write = describe_write(history, insn, memory, record, lane);
        for (unsigned at = 0; write.happened && at < memory->size; at += WORD_BYTES) {
            location.address = addresses[lane] + at;
            if (at > 0) {
                write.amount = record->memory.values[lane][at / WORD_BYTES];
                write.has_amount = !memory->loads;
            }
            log_write(history, log, location, write);
        }
    }
}
