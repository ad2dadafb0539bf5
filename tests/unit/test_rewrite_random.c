/* Seeded tests on real kernels: of the rewriter on spoilt input, and the verifier on spoilt output.
   ROUNDS in the environment multiplies their length. */
#include "../support/rewrite_property.h"
#include "base/file.h"
#include "base/util.h"

#include "../support/relocated.h"

enum {
    HOPPER_SAMPLES = 4, /* they come first */
};

static const char *const samples[] = {
    TEST_DATA "/reference.cubin",           TEST_DATA "/proton_add.cubin",
    TEST_DATA "/tma_matmul.cubin",          TEST_DATA "/cubin/linked.cubin",
    TEST_DATA "/cubin/unlinked_sm80.cubin", TEST_DATA "/cubin/whole_sm100.cubin",
};

static uint64_t seed = 90;

static uint32_t below(uint64_t limit)
{
    return (uint32_t)(next_random(&seed) % limit);
}

static unsigned rounds(unsigned usual)
{
    const char *factor = getenv("ROUNDS");
    return usual * (factor ? (unsigned)strtoul(factor, NULL, 10) : 1);
}

static struct sass_word flipped(struct sass_word word, unsigned first, unsigned width)
{
    struct sass_field bit = SASS_FIELD(first + below(width), 1);
    return with(word, bit, !sass_get(word, bit));
}

static struct cubin *read_sample(const char *path, struct buffer *image)
{
    struct error err;
    assert_true(file_read(path, CUBIN_SIZE_LIMIT, image, &err));
    return cubin_parse(image->data, image->size, &err);
}

/* Overwrites an instruction with another, or flips one of its bits, so that it still decodes. */
static void spoil_instruction(const struct cubin *cubin)
{
    const struct cubin_function *f = cubin_function_at(cubin, below(cubin_function_count(cubin)));
    uint8_t *to = (uint8_t *)f->code + round_up(below(f->code_size - 15), SASS_WORD_BYTES);
    const uint8_t *other = f->code + round_up(below(f->code_size - 15), SASS_WORD_BYTES);
    struct sass_word word;
    memcpy(&word, below(2) ? to : other, sizeof word);
    word = flipped(word, 0, 128);
    if (decoded(word).op != OP_UNKNOWN)
        memcpy(to, &word, sizeof word);
}

static void any_code_is_declined_or_rewritten_soundly(void **state)
{
    (void)state;
    unsigned rewritten = 0;
    for (unsigned round = 0; round < rounds(200); round++) {
        struct buffer image = {0};
        struct cubin *cubin = read_sample(samples[round % COUNT_OF(samples)], &image);
        for (unsigned i = below(60); i > 0; i--)
            spoil_instruction(cubin);
        rewritten += require_sound_rewrites(image.data, image.size, next_random(&seed));
        cubin_free(cubin);
        buffer_free(&image);
    }
    assert_true(rewritten > rounds(200));
}

/* A word of the new code, and the instruction that it is, or stands before. */
struct place {
    const struct function *function;
    const struct relocated *code;
    uint32_t at;
    uint32_t index;
};

/* Each of these returns the word spoilt in a way that must do harm, or else as it is. */
typedef struct sass_word mutation(const struct place *place, struct sass_insn insn);

static bool is_save(struct sass_insn insn)
{
    return insn.op == OP_STL || insn.op == OP_P2R;
}

/* A probe may save more than it goes on to use. */
static bool is_needed(const struct place *place, struct sass_insn restore)
{
    for (uint32_t at = place->at - 1;; at--) {
        struct sass_insn earlier = decoded(place->code->words[at]);
        if (is_save(earlier) && regset_overlaps(&earlier.uses, &restore.defs))
            return false;
        if (regset_overlaps(&earlier.defs, &restore.defs) &&
            regset_overlaps(&earlier.defs, &place->function->live[place->index]))
            return true;
    }
}

static struct sass_word drop_save_or_restore(const struct place *place, struct sass_insn insn)
{
    struct sass_word comparison =
        encode_restore_predicate(regset_next(&insn.defs, REG_P0), regset_next(&insn.uses, REG_R0));
    bool is_restore =
        insn.op == OP_LDL || (insn.op == OP_ISETP && insn.word.low == comparison.low &&
                              (uint32_t)insn.word.high == (uint32_t)comparison.high);
    return is_save(insn) || (is_restore && is_needed(place, insn)) ? erased(insn.word) : insn.word;
}

static struct sass_word write_live_register(const struct place *place, struct sass_insn insn)
{
    sass_reg victim = regset_next(&place->function->live[place->index], below(REG_RZ));
    if (!reg_is_general(victim) || !reg_is_general(regset_next(&insn.defs, REG_R0)))
        return insn.word;
    for (uint32_t at = place->at; at < place->code->moved_to[place->index]; at++) {
        struct sass_insn later = decoded(place->code->words[at]);
        if (later.op == OP_LDL && regset_has(&later.defs, victim))
            return insn.word;
    }
    return with(insn.word, DESTINATION, victim);
}

static struct sass_word drop_wait(const struct place *place, struct sass_insn insn)
{
    struct sass_insn before = decoded(place->code->words[place->at - 1]);
    bool follows_own = place->index == 0 || place->at - 1 > place->code->moved_to[place->index - 1];
    bool depends = before.flags & INSN_ASYNC && regset_overlaps(&before.defs, &insn.uses);
    return follows_own && depends ? with(insn.word, SASS_WAIT_MASK, 0) : insn.word;
}

static struct sass_word cut_stall(const struct place *place, struct sass_insn insn)
{
    struct sass_insn next = decoded(place->code->words[place->at + 1]);
    bool depends = insn.latency > 1 && regset_overlaps(&insn.defs, &next.uses);
    return depends ? with(insn.word, SASS_STALL, 1 + below(insn.latency - 1U)) : insn.word;
}

/* To the middle of an instruction, or to another instruction's copy. */
static struct sass_word misdirect(const struct place *place, struct sass_insn insn)
{
    uint32_t other = below(place->function->count);
    int64_t distance = (int64_t)place->code->moved_to[other] - place->at - 1;
    if (insn.op == OP_BRA && other != place->index)
        sass_set_offset(hopper(), &insn.word,
                        below(2) ? insn.offset + 4 : distance * SASS_WORD_BYTES);
    return insn.word;
}

static struct sass_word spoil_return_address(const struct place *place, struct sass_insn insn)
{
    uint64_t own_address = (uint64_t)(place->at - 1) * SASS_WORD_BYTES;
    if (insn.op != OP_MOV || sass_get(insn.word, SASS_IMMEDIATE) != own_address)
        return insn.word;
    return below(2) ? flipped(insn.word, 12, 12) : flipped(insn.word, 32, 4);
}

/* A load may gain a scoreboard, so that field is left alone. */
static struct sass_word alter_copy(const struct place *place, struct sass_insn insn)
{
    (void)place;
    return below(8) ? flipped(insn.word, 0, 110) : flipped(insn.word, 113, 15);
}

static mutation *const mutations[] = {
    alter_copy, misdirect, drop_save_or_restore, write_live_register,
    drop_wait,  cut_stall, spoil_return_address,
};

/* Returns whether a mutation of that kind applied to the place that chance chose. */
static bool try_mutation(const struct function *function, struct relocated *code, size_t kind)
{
    struct place place = {function, code, .index = below(function->count)};
    uint32_t copy = code->moved_to[place.index];
    uint32_t first = place.index ? code->moved_to[place.index - 1] + 1 : code->first_copy;
    if (mutations[kind] == alter_copy)
        place.at = copy;
    else if (mutations[kind] == misdirect && below(4) == 0)
        place.at = place.index;
    else if (first < copy)
        place.at = first + below(copy - first);
    else
        return false;

    struct sass_word sound = code->words[place.at];
    struct sass_word spoilt = mutations[kind](&place, decoded(sound));
    if (memcmp(&sound, &spoilt, sizeof sound) == 0)
        return false;
    struct error err;
    code->words[place.at] = spoilt;
    if (verify(function, code, &err))
        fail_msg("%s: mutation %zu of word %u (%s) passes: %016lx %016lx", function->source->name,
                 kind, place.at, sass_op_name(decoded(sound).op), spoilt.high, spoilt.low);
    code->words[place.at] = sound;
    return true;
}

static void mutate_function(const struct cubin_function *source, unsigned *counts)
{
    struct function function;
    struct error err;
    assert_true(function_decode(&function, hopper(), source, &err));
    struct relocated code = relocate_alone(&function, BIT(below(MODE_MEM_VALUE + 1)), below(2));
    for (size_t kind = 0; kind < COUNT_OF(mutations); kind++) {
        unsigned goal = counts[kind] + 5;
        for (unsigned tries = 0; tries < 2000 && counts[kind] < goal; tries++)
            counts[kind] += try_mutation(&function, &code, kind);
    }
    relocated_free(&code);
    function_free(&function);
}

static void harmful_mutations_never_pass_the_verifier(void **state)
{
    (void)state;
    unsigned counts[COUNT_OF(mutations)] = {0};
    for (unsigned round = 0; round < rounds(16); round++) {
        struct buffer image = {0};
        struct cubin *cubin = read_sample(samples[round % HOPPER_SAMPLES], &image);
        for (size_t i = 0; i < cubin_function_count(cubin); i++)
            mutate_function(cubin_function_at(cubin, i), counts);
        cubin_free(cubin);
        buffer_free(&image);
    }
    for (size_t kind = 0; kind < COUNT_OF(mutations); kind++)
        assert_in_range(counts[kind], 20, UINT32_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_code_is_declined_or_rewritten_soundly),
        cmocka_unit_test(harmful_mutations_never_pass_the_verifier),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
