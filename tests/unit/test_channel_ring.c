/* What no warp of the stand-in does: draw a ticket, then sleep while the ring goes round. */
#include "inject/channel/channel.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum {
    CHUNK_SIZE = 2048,
    CHUNK_COUNT = 4,
};

static uint8_t *block; /* the device sees it at address 0 */

static uint32_t *slot_of(uint32_t ring, uint32_t ticket)
{
    return (uint32_t *)(block + ring) + ticket % CHANNEL_RING_SLOTS;
}

static uint32_t claim_chunk(uint32_t ticket)
{
    uint32_t slot = *slot_of(CHANNEL_FREE_RING, ticket);
    assert_int_equal(slot & CHANNEL_LAP_MASK, ticket >> CHANNEL_RING_BITS);
    uint32_t chunk = slot & ~(uint32_t)CHANNEL_LAP_MASK;
    ((struct chunk_header *)(block + chunk))->route = 1;
    return chunk;
}

static void a_slot_is_not_reused_until_its_warp_has_read_it(void **state)
{
    (void)state;
    struct channel channel;
    struct delivery delivery;
    struct error err;
    block = calloc(1, channel_block_size(CHUNK_SIZE, CHUNK_COUNT));
    assert_true(channel_init(&channel, block, 0, CHUNK_SIZE, CHUNK_COUNT, &err));

    for (uint32_t ticket = 1; ticket < CHANNEL_RING_SLOTS; ticket++) {
        uint32_t end = claim_chunk(ticket) + sizeof(struct chunk_header);
        *slot_of(CHANNEL_FULL_RING, ticket - 1) = end | CHANNEL_PUBLISHED;
        assert_true(channel_take(&channel, &delivery));
        channel_recycle(&channel, &delivery);
    }
    uint32_t sleepers = claim_chunk(0);
    assert_false(channel_take(&channel, &delivery));
    assert_int_not_equal(claim_chunk(CHANNEL_RING_SLOTS), sleepers);

    channel_free(&channel);
    free(block);
}

static void chunks_behind_an_unused_ticket_are_seen(void **state)
{
    (void)state;
    struct channel channel;
    struct delivery delivery;
    struct error err;
    block = calloc(1, channel_block_size(CHUNK_SIZE, CHUNK_COUNT));
    assert_true(channel_init(&channel, block, 0, CHUNK_SIZE, CHUNK_COUNT, &err));
    assert_int_equal(channel_end_of_handed_back(&channel), 0);

    *slot_of(CHANNEL_FULL_RING, 2) = claim_chunk(0) | CHANNEL_PUBLISHED;
    assert_false(channel_take(&channel, &delivery));
    assert_int_equal(channel_end_of_handed_back(&channel), 3);

    channel_free(&channel);
    free(block);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slot_is_not_reused_until_its_warp_has_read_it),
        cmocka_unit_test(chunks_behind_an_unused_ticket_are_seen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
