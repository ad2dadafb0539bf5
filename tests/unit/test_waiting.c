/* Which loops only wait. */
#include "../support/assemble.h"

#include "sass/waiting.h"

#define LOAD_SHARED_R4 WORD(0x000e240000000800, 0x0000000002047984) /* from [R2] */
#define TRY_MBARRIER WORD(0x000e24000800017f, 0x00000003020075a7)

/* The branch back comes last. */
#define WORDS(...) ((struct sass_word[]){__VA_ARGS__, encode_branch()})
#define BODY(...) body_of(WORDS(__VA_ARGS__), sizeof WORDS(__VA_ARGS__) / sizeof(struct sass_word))

static struct loop_body body_of(const struct sass_word *words, size_t count)
{
    struct loop_body body = {0};
    for (size_t i = 0; i < count; i++) {
        struct sass_insn insn = decoded(words[i]);
        assert_int_not_equal(insn.op, OP_UNKNOWN);
        loop_body_add(&body, &insn);
    }
    return body;
}

static bool waits(struct loop_body body)
{
    return loop_waits(&body);
}

static struct sass_word increment(sass_reg reg)
{
    return encode_add(reg, reg, from_number(4));
}

static void a_plain_load_waits_only_if_no_pass_differs(void **state)
{
    (void)state;
    assert_true(waits(BODY(LOAD_SHARED_R4, increment(4))));
    assert_false(waits(BODY(LOAD_SHARED_R4, increment(2))));
}

static void a_poll_may_count_its_tries_but_do_no_work(void **state)
{
    (void)state;
    struct sass_word store = encode_store(hopper_dialect(), at_pair(6, 0), ACCESS_32, 8);
    assert_true(waits(BODY(TRY_MBARRIER, increment(8))));
    assert_false(waits(BODY(TRY_MBARRIER, store)));
    assert_false(waits(BODY(TRY_MBARRIER, CALL_ABSOLUTE)));
}

static void a_tight_loop_has_at_most_eight_instructions(void **state)
{
    (void)state;
    struct loop_body body = BODY(TRY_MBARRIER);
    struct sass_insn addition = decoded(increment(8));
    assert_false(body.traits & LOOP_COMPUTES);
    for (; body.length <= 8; loop_body_add(&body, &addition))
        assert_true(loop_is_tight_around(&body, LOOP_BLOCKS_ON_MBARRIER));
    assert_false(loop_is_tight_around(&body, LOOP_BLOCKS_ON_MBARRIER));
    assert_true(body.traits & LOOP_COMPUTES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plain_load_waits_only_if_no_pass_differs),
        cmocka_unit_test(a_poll_may_count_its_tries_but_do_no_work),
        cmocka_unit_test(a_tight_loop_has_at_most_eight_instructions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
