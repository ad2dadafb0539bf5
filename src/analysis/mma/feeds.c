/* Describes each MMA: where its operands lie, what fills them, and how many groups are in flight.
 */
#include "analysis/mma/pipeline.h"
#include "base/util.h"

#include <inttypes.h>
#include <stdlib.h>

static uint32_t opcode_id_at(const struct dictionary *instructions, size_t number)
{
    uint32_t opcode_id;
    dictionary_copy_key(instructions, number, &opcode_id);
    return opcode_id;
}

static int by_opcode_id(const struct dictionary *dictionary, size_t left, size_t right)
{
    uint32_t a = opcode_id_at(dictionary, left), b = opcode_id_at(dictionary, right);
    return compare_u64(a, b);
}

/* `order` sorts the writers. */
static void describe_matrix(const struct pipeline *pipeline, const size_t *order,
                            const struct cells *starts, enum matrix_name matrix,
                            struct finding *finding)
{
    static const char *const roles[MATRICES] = {"a_from", "b_from"};
    struct buffer *facts = &finding->facts;
    unsigned buffers = cells_in_common(starts, starts), count = 0;
    json_open_object(facts, matrix == MATRIX_A ? "a" : "b");
    json_put_string(facts, "space", buffers > 0 ? "shared" : "registers");
    json_put_unsigned(facts, "buffers", buffers);
    json_open_array(facts, "producers");
    for (size_t i = 0; i < pipeline->writers.count; i++) {
        const struct writer *writer = dictionary_item(&pipeline->writers, order[i]);
        uint32_t id = opcode_id_at(&pipeline->writers, order[i]);
        if (!writer->feeds || !cells_in_common(starts, &writer->written))
            continue;
        json_put_unsigned(facts, NULL, id);
        if (count++ < FINDING_MAX_RELATED / MATRICES)
            finding_relate(finding, roles[matrix], id);
    }
    json_close_array(facts);
    json_close_object(facts);

    buffer_printf(&finding->message, "\n%c is in ", 'A' + matrix);
    if (buffers > 0)
        buffer_printf(&finding->message, "%u shared buffer%s, filled by %u instruction%s.", buffers,
                      plural_s(buffers), count, plural_s(count));
    else
        buffer_puts(&finding->message, "registers.");
}

void mma_report_feeds(struct pipeline *pipeline, struct findings *findings)
{
    size_t *order = dictionary_sort(&pipeline->writers, by_opcode_id);
    pipeline->failed |= !order;
    uint32_t depth = 0;
    for (size_t i = 0; order && i < pipeline->multipliers.count; i++) {
        const struct multiplier *multiplier = dictionary_item(&pipeline->multipliers, i);
        struct finding *finding =
            findings_add(findings, "mma", SEVERITY_NOTE, opcode_id_at(&pipeline->multipliers, i),
                         multiplier->count);
        json_put_unsigned(&finding->facts, "groups_in_flight", multiplier->depth);
        buffer_printf(&finding->message,
                      "Warps run it %" PRIu64 " time%s, with up to %u group%s in flight.",
                      multiplier->count, plural_s(multiplier->count), multiplier->depth,
                      plural_s(multiplier->depth));
        for (enum matrix_name matrix = 0; matrix < MATRICES; matrix++)
            describe_matrix(pipeline, order, &multiplier->starts[matrix], matrix, finding);
        depth = (uint32_t)max_u64(depth, multiplier->depth);
    }
    free(order);
    json_put_unsigned(&findings->facts, "groups_in_flight", depth);
    buffer_printf(&findings->summary, "Most groups of MMAs in flight in one warp: %u.\n", depth);
}
