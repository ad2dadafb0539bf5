/* The templates have their operands cleared. */
#include "sass/encode.h"

#include "base/util.h"

#define DESTINATION SASS_FIELD(16, 8)
#define SOURCE_A SASS_FIELD(24, 8)
#define SOURCE_B SASS_FIELD(32, 8)
#define INVERT_B SASS_FIELD(63, 1)
#define SOURCE_C SASS_FIELD(64, 8)
#define OPERAND_FORM SASS_FIELD(9, 3)
#define HAS_UNIFORM SASS_FIELD(91, 1)
#define PREDICATE_OUT SASS_FIELD(81, 3)
#define PREDICATE_IN SASS_FIELD(87, 4)
#define TRUTH_TABLE SASS_FIELD(72, 8)
#define SPECIAL_NUMBER SASS_FIELD(72, 8)
#define COMPARISON SASS_FIELD(76, 3)
#define THIRD_PREDICATE SASS_FIELD(68, 4)
#define HALVES_ARE_BFLOATS SASS_FIELD(85, 1)
#define ATOMIC_OPERATION SASS_FIELD(87, 4)
#define IS_SIGNED SASS_FIELD(73, 1)
#define SIZE_CODE SASS_FIELD(73, 3)
#define MEMORY_OFFSET SASS_FIELD(40, 24)
#define BANK_OFFSET SASS_FIELD(38, 16)
#define LDCU_OFFSET SASS_FIELD(37, 17)

enum operand_form {
    FORM_REGISTER = 1,
    FORM_NUMBER = 4,
    FORM_CONSTANT = 5,
    FORM_UNIFORM = 6,
};

/* Not for URZ, whose number depends on the dialect. */
static unsigned number_of(sass_reg reg)
{
    if (reg >= REG_P0)
        return (reg - REG_P0) % 8U;
    return reg_is_uniform(reg) ? reg - (unsigned)REG_UR0 : reg;
}

static struct sass_word with(struct sass_word word, struct sass_field field, uint64_t value)
{
    sass_set(&word, field, value);
    return word;
}

static struct sass_word with_reg(struct sass_word word, struct sass_field field, sass_reg reg)
{
    return with(word, field, number_of(reg));
}

static struct sass_word with_uniform(const struct sass_dialect *dialect, struct sass_word word,
                                     struct sass_field field, sass_reg reg)
{
    return with(word, field, reg == REG_URZ ? dialect->urz_number : number_of(reg));
}

static struct sass_word with_predicate(struct sass_word word, struct sass_field field,
                                       struct sass_predicate predicate)
{
    return with(word, field, number_of(predicate.reg) | (unsigned)predicate.negated << 3);
}

static struct sass_word with_source(struct sass_word word, struct source source)
{
    if (source.kind == SOURCE_IS_IN_BANK0)
        return with(with(word, OPERAND_FORM, FORM_CONSTANT), BANK_OFFSET, source.value);
    if (source.kind == SOURCE_IS_NUMBER)
        return with(with(word, OPERAND_FORM, FORM_NUMBER), SASS_IMMEDIATE, source.value);
    bool is_uniform = reg_is_uniform((sass_reg)source.value);
    word = with(word, OPERAND_FORM, is_uniform ? FORM_UNIFORM : FORM_REGISTER);
    return with_reg(with(word, HAS_UNIFORM, is_uniform), SOURCE_B, (sass_reg)source.value);
}

static struct sass_word blank(unsigned opcode, uint64_t high)
{
    struct sass_word word = encode_guarded((struct sass_word){opcode, high}, when(REG_PT));
    word = with(word, SASS_WRITE_SCOREBOARD, SASS_NO_SCOREBOARD);
    return with(word, SASS_READ_SCOREBOARD, SASS_NO_SCOREBOARD);
}

static struct sass_word unary(unsigned opcode, uint64_t high, sass_reg to, sass_reg a)
{
    return with_reg(with_reg(blank(opcode, high), DESTINATION, to), SOURCE_A, a);
}

struct sass_word encode_guarded(struct sass_word word, struct sass_predicate guard)
{
    return with_predicate(word, SASS_GUARD, guard);
}

struct sass_word encode_redirected(struct sass_word word, sass_reg to)
{
    word = with(with(word, SASS_REUSE, 0), SASS_KEEP_ISSUING, 0);
    word = with(word, SASS_WRITE_SCOREBOARD, SASS_NO_SCOREBOARD);
    return with_reg(with(word, SASS_READ_SCOREBOARD, SASS_NO_SCOREBOARD), DESTINATION, to);
}

struct sass_word encode_nop(void)
{
    return blank(0x918, 0);
}

struct sass_word encode_mov(sass_reg to, struct source from)
{
    return with_source(with_reg(blank(0x002, 0xf00), DESTINATION, to), from);
}

struct sass_word encode_add(sass_reg to, sass_reg a, struct source b)
{
    return with_source(unary(0x010, 0x7ffe0ff, to, a), b); /* IADD3 */
}

struct sass_word encode_sum(sass_reg to, sass_reg a, sass_reg b, sass_reg c)
{
    return with_reg(encode_add(to, a, from_reg(b)), SOURCE_C, c);
}

struct sass_word encode_multiply_add(sass_reg to, sass_reg a, struct source b, sass_reg c)
{
    return with_reg(with_source(unary(0x024, 0x78e0200, to, a), b), SOURCE_C, c); /* IMAD */
}

struct sass_word encode_add_times_zero(enum float_type type, sass_reg to, sass_reg a, sass_reg c)
{
    bool is_packed = type == FLOAT_TYPE_16 || type == FLOAT_TYPE_BFLOAT;
    struct sass_word word = unary(is_packed ? 0x031 : 0x023, 0, to, a); /* HFMA2 or FFMA */
    word = with(word, HALVES_ARE_BFLOATS, type == FLOAT_TYPE_BFLOAT);
    return with_reg(with_source(word, from_reg(REG_RZ)), SOURCE_C, c);
}

struct sass_word encode_larger_magnitude(sass_reg to, sass_reg a, struct source b)
{
    return with_source(unary(0x009, 0x7800200, to, a), b); /* FMNMX */
}

struct sass_word encode_exceeds(sass_reg to, sass_reg a, struct source b,
                                struct sass_predicate or_else)
{
    struct sass_word word = with_reg(blank(0x00b, 0x70c600), SOURCE_A, a); /* FSETP.GTU.OR */
    return with_predicate(with_reg(with_source(word, b), PREDICATE_OUT, to), PREDICATE_IN, or_else);
}

struct sass_word encode_multiply_high(sass_reg to, sass_reg a, uint32_t number)
{
    return with_source(unary(0x027, 0x78e00ff, to, a), from_number(number)); /* IMAD.HI.U32 */
}

struct sass_word encode_multiply_add_wide(sass_reg pair, sass_reg a, uint32_t number, sass_reg c,
                                          bool is_signed)
{
    struct sass_word word =
        with(unary(0x025, 0x78e0000, pair, a), IS_SIGNED, is_signed); /* IMAD.WIDE */
    return with_reg(with_source(word, from_number(number)), SOURCE_C, c);
}

struct sass_word encode_add_to_pair(sass_reg pair, sass_reg addend)
{
    return encode_multiply_add_wide(pair, addend, 1, pair, true);
}

static struct sass_word shift_right(sass_reg to, sass_reg a, struct source bits)
{
    struct sass_word word = unary(0x019, 0x11600, to, REG_RZ); /* SHF.R.U32.HI */
    return with_reg(with_source(word, bits), SOURCE_C, a);
}

struct sass_word encode_shift_right(sass_reg to, sass_reg a, unsigned bits)
{
    return shift_right(to, a, from_number(bits));
}

struct sass_word encode_shift_right_by(sass_reg to, sass_reg a, sass_reg bits)
{
    return shift_right(to, a, from_reg(bits));
}

struct sass_word encode_logic(sass_reg nonzero, sass_reg to, sass_reg a, struct source b,
                              sass_reg c, unsigned table)
{
    struct sass_word word = with_source(unary(0x012, 0x7800000, to, a), b);
    word = with_reg(with_reg(word, SOURCE_C, c), PREDICATE_OUT, nonzero);
    return with(word, TRUTH_TABLE, table);
}

struct sass_word encode_compare(sass_reg to, enum comparison how, sass_reg a, struct source b,
                                struct sass_predicate or_else)
{
    struct sass_word word = with_reg(blank(0x00c, 0x700470), SOURCE_A, a); /* ISETP.U32.OR */
    word = with(with_source(word, b), COMPARISON, how);
    return with_predicate(with_reg(word, PREDICATE_OUT, to), PREDICATE_IN, or_else);
}

struct sass_word encode_compare_high(sass_reg to, enum comparison how, sass_reg a, sass_reg b,
                                     struct sass_predicate and_also)
{
    struct sass_word word = with_reg(blank(0x00c, 0x700100), SOURCE_A, a); /* ISETP.U32.AND.EX */
    word = with_reg(with(with_source(word, from_reg(b)), COMPARISON, how), THIRD_PREDICATE, to);
    return with_predicate(with_reg(word, PREDICATE_OUT, to), PREDICATE_IN, and_also);
}

struct sass_word encode_vote(sass_reg mask, sass_reg any, struct sass_predicate of)
{
    struct sass_word word = with_reg(blank(0x806, 0x100), DESTINATION, mask); /* VOTE.ANY */
    return with_predicate(with_reg(word, PREDICATE_OUT, any), PREDICATE_IN, of);
}

struct sass_word encode_elect(const struct sass_dialect *dialect, sass_reg predicate)
{
    struct sass_word word = with_uniform(dialect, blank(0x82f, 0x3800000), DESTINATION, REG_URZ);
    return with_reg(word, PREDICATE_OUT, predicate);
}

struct sass_word encode_copy_uniform_predicate(sass_reg to, struct sass_predicate from)
{
    struct sass_word word = blank(0x81c, 0x3f0f008); /* PLOP3.LUT to, PT, PT, PT, from, 0x80 */
    return with_predicate(with_reg(word, PREDICATE_OUT, to), THIRD_PREDICATE, from);
}

struct sass_word encode_save_predicate(sass_reg to, sass_reg predicate)
{
    return with(unary(0x803, 0, to, REG_RZ), SASS_IMMEDIATE,
                UINT64_C(1) << (predicate - REG_P0)); /* P2R */
}

struct sass_word encode_restore_predicate(sass_reg predicate, sass_reg from)
{
    return encode_compare(predicate, COMPARE_GT, from, from_reg(REG_RZ), unless(REG_PT));
}

struct sass_word encode_rpc_restore(sass_reg to, unsigned half)
{
    return with(with_reg(blank(0x353, 0), DESTINATION, to), SASS_RPC_HALF, half); /* RPCMOV.32 */
}

struct sass_word encode_rpc_save(unsigned half, sass_reg from)
{
    return with(with_reg(blank(0x352, 0), SOURCE_B, from), SASS_RPC_HALF, half); /* RPCMOV.32 */
}

struct sass_word encode_to_uniform(const struct sass_dialect *dialect, sass_reg to, sass_reg from)
{
    return unary(dialect->to_uniform_opcode, 0xe0000, to, from); /* R2UR */
}

struct sass_word encode_uniform_add(const struct sass_dialect *dialect, sass_reg to, sass_reg a,
                                    uint32_t number)
{
    struct sass_word word = with_reg(blank(0x890, 0xfffe000), DESTINATION, to); /* UIADD3 */
    word = with(with_uniform(dialect, word, SOURCE_A, a), SASS_IMMEDIATE, number);
    return with_uniform(dialect, word, SOURCE_C, REG_URZ);
}

struct sass_word encode_uniform_add_to_pair(const struct sass_dialect *dialect, sass_reg to,
                                            sass_reg pair, sass_reg addend)
{
    struct sass_word word = with_reg(blank(0x8a5, 0xf8e0000), DESTINATION, to); /* UIMAD.WIDE.U32 */
    word = with(with_uniform(dialect, word, SOURCE_A, addend), SASS_IMMEDIATE, 1);
    return with_uniform(dialect, word, SOURCE_C, pair);
}

struct sass_word encode_uniform_vote(sass_reg mask, struct sass_predicate of)
{
    struct sass_word word = with_reg(blank(0x886, 0xe0100), DESTINATION, mask); /* VOTEU.ANY */
    return with_predicate(word, PREDICATE_IN, of);
}

struct sass_word encode_uniform_count_bits(sass_reg to, sass_reg from, bool counts_zeros)
{
    struct sass_word word = with_reg(blank(0x2bf, 0x8000000), DESTINATION, to); /* UPOPC */
    return with(with_reg(word, SOURCE_B, from), INVERT_B, counts_zeros);
}

struct sass_word encode_read_special(sass_reg to, unsigned special)
{
    return with(with_reg(blank(0x919, 0), DESTINATION, to), SPECIAL_NUMBER, special); /* S2R */
}

struct sass_word encode_read_special_at_once(sass_reg to, unsigned special)
{
    return with(with_reg(blank(0x805, 0), DESTINATION, to), SPECIAL_NUMBER, special); /* CS2R.32 */
}

struct sass_word encode_read_clock(sass_reg to)
{
    return encode_read_special_at_once(to, SPECIAL_CLOCK);
}

struct sass_word encode_read_timer(sass_reg pair)
{
    struct sass_word word = with_reg(blank(0x805, 0x10000), DESTINATION, pair); /* CS2R */
    return with(word, SPECIAL_NUMBER, SPECIAL_TIMER_LOW);
}

struct sass_word encode_load_bank0(sass_reg to, enum access_size size, uint32_t offset)
{
    return with(encode_load_bank0_indexed(to, REG_RZ, offset), SIZE_CODE, size);
}

struct sass_word encode_load_bank0_indexed(sass_reg to, sass_reg index, uint32_t offset)
{
    return with(unary(0xb82, 0x800, to, index), BANK_OFFSET, offset); /* LDC */
}

struct sass_word encode_load_uniform(const struct sass_dialect *dialect, sass_reg to,
                                     enum access_size size, uint32_t offset)
{
    struct sass_word uldc = with(blank(0xab9, 0), BANK_OFFSET, offset);
    struct sass_word ldcu = with(blank(0x7ac, 0x8000000), LDCU_OFFSET, offset);
    struct sass_word word =
        dialect->has_constant_operands ? uldc : with_uniform(dialect, ldcu, SOURCE_A, REG_URZ);
    return with(with_reg(word, DESTINATION, to), SIZE_CODE, size);
}

/* These forms need no memory descriptor, so they borrow no uniform registers. */
static struct sass_word access(unsigned opcode, uint64_t high, enum access_size size,
                               struct address address, struct sass_field uniform_field)
{
    struct sass_word word = with_reg(blank(opcode, high), SOURCE_A, address.general);
    if (address.uniform != REG_URZ) {
        word = with(with(word, OPERAND_FORM, FORM_NUMBER), HAS_UNIFORM, 1);
        word = with_reg(word, uniform_field, address.uniform);
    }
    return with(with(word, SIZE_CODE, size), MEMORY_OFFSET, (uint64_t)address.offset);
}

static struct address on_stack(sass_reg base, int32_t offset)
{
    return reg_is_uniform(base) ? at_uniform(base, REG_RZ, offset) : at_pair(base, offset);
}

struct sass_word encode_spill(sass_reg pair, sass_reg base, int32_t offset)
{
    struct sass_word word = access(0x387, 0x100000, ACCESS_64, on_stack(base, offset), SOURCE_C);
    return with_reg(word, SOURCE_B, pair); /* STL.64 */
}

struct sass_word encode_reload(sass_reg pair, sass_reg base, int32_t offset)
{
    struct sass_word word = access(0x983, 0x100000, ACCESS_64, on_stack(base, offset), SOURCE_B);
    return with_reg(word, DESTINATION, pair); /* LDL.64 */
}

struct sass_word encode_load(const struct sass_dialect *dialect, sass_reg to, enum access_size size,
                             struct address from)
{
    struct sass_word word = access(0x381, dialect->accesses->load, size, from, SOURCE_B);
    return with_reg(word, DESTINATION, to);
}

struct sass_word encode_store(const struct sass_dialect *dialect, struct address to,
                              enum access_size size, sass_reg from)
{
    return with_reg(access(0x386, dialect->accesses->store, size, to, SOURCE_C), SOURCE_B, from);
}

struct sass_word encode_atomic_add(const struct sass_dialect *dialect, sass_reg old, sass_reg pair,
                                   int32_t offset, sass_reg amount)
{
    struct sass_word word = unary(0x3a8, dialect->accesses->atomic, old, pair);
    return with(with_reg(word, SOURCE_B, amount), MEMORY_OFFSET, (uint64_t)offset);
}

struct sass_word encode_atomic_increment(const struct sass_dialect *dialect, sass_reg old,
                                         sass_reg pair, int32_t offset, sass_reg limit)
{
    enum {
        INCREMENT = 3,
    };
    return with(encode_atomic_add(dialect, old, pair, offset, limit), ATOMIC_OPERATION, INCREMENT);
}

struct sass_word encode_add_to_memory(const struct sass_dialect *dialect, struct address to,
                                      sass_reg pair)
{
    enum {
        UNSIGNED_64 = 2, /* atomics have size codes of their own */
    };
    struct sass_word word = access(0x98e, dialect->accesses->reduction, ACCESS_64, to, SOURCE_C);
    return with_reg(with(word, SIZE_CODE, UNSIGNED_64), SOURCE_B, pair);
}

unsigned encode_fence(const struct sass_dialect *dialect, const struct sass_word **words)
{
    static const struct sass_word fence[] = {
        {0x7992, 0x000fec000000b000}, /* MEMBAR.ALL.SYS */
        {0x79ab, 0x000fc00000000000}, /* ERRBAR */
        {0x75ab, 0x000fec0000000000}, /* CGAERRBAR */
    };
    *words = fence;
    return COUNT_OF(fence) - !dialect->has_clusters;
}

struct sass_word encode_call_through_bank0(uint32_t offset)
{
    return with(blank(0xb43, 0x3c00000), BANK_OFFSET, offset); /* CALL.ABS.NOINC */
}

struct sass_word encode_call_through_uniform(sass_reg pair)
{
    return with_reg(blank(0x943, 0xbc00000), SOURCE_A, pair); /* CALL.ABS.NOINC */
}

struct sass_word encode_trap(void)
{
    return with(blank(0x95c, 0x300000), SASS_FIELD(34, 3), 1); /* BPT.TRAP 0x1 */
}

struct sass_word encode_branch(void)
{
    return blank(0x947, 0x3800000);
}

struct sass_word encode_return(sass_reg pair)
{
    return with_reg(blank(0x950, 0x3c00000), SOURCE_A, pair); /* RET.REL.NODEC */
}
