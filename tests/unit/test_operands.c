#include "code/operands.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

/* cuBLAS keeps a barrier and its mailbox side by side, and names both by one address. */
static void the_offset_of_a_remote_store_is_not_its_barriers(void **state)
{
    (void)state;
    struct sass_insn insn; /* STAS.128 [R6.64+0x10], R16 */
    struct sass_word word = {.low = 0x0000101006007dbd, .high = 0x0033de000c000c3f};
    assert_true(sass_decode(sass_arch_find(90), word, &insn));

    struct record record = {.type = MODE_OPERANDS, .active_mask = 1};
    record.registers =
        (struct record_registers){2, .numbers = {6, 7}, .values = {{0x34480}, {0x34480}}};
    struct delivery deliveries[WARP_LANES];
    assert_int_equal(operand_deliveries(&record, &insn, deliveries), 1);
    assert_int_equal(deliveries[0].address, 0x34490);
    assert_int_equal(deliveries[0].barrier, 0x34480);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_offset_of_a_remote_store_is_not_its_barriers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
