/* Follows the chosen registers through a warp's reg_trace records. */
#include "timeline/model.h"

#include <inttypes.h>
#include <stdlib.h>

static void append_value(struct buffer *text, uint32_t value, enum value_style style)
{
    float number;
    memcpy(&number, &value, sizeof number);
    if (style == VALUES_FLOAT)
        buffer_printf(text, "%.9g", number);
    else if (style == VALUES_INTEGER)
        buffer_printf(text, "%" PRId32, (int32_t)value);
    else
        buffer_printf(text, "0x%" PRIx32, value);
}

/* One value if all lanes agree. Otherwise each lane's, with "-" for one that was never seen. */
static void append_lanes(struct buffer *text, const struct known_lanes *lanes,
                         enum value_style style)
{
    bool agree = lanes->mask == UINT32_MAX;
    for (unsigned lane = 1; lane < WARP_LANES; lane++)
        agree &= lanes->values[lane] == lanes->values[0];

    unsigned count = agree ? 1 : WARP_LANES - (unsigned)__builtin_clz(lanes->mask);
    for (unsigned lane = 0; lane < count; lane++) {
        buffer_puts(text, lane > 0 ? ", " : "");
        if (lanes->mask & BIT(lane))
            append_value(text, lanes->values[lane], style);
        else
            buffer_putc(text, '-');
    }
    buffer_putc(text, '\0');
}

/* Returns whether that tells anything new. */
static bool observe(struct known_lanes *lanes, struct chosen_register chosen,
                    const struct record *record)
{
    const struct record_registers *seen = &record->registers;
    const uint8_t *numbers = chosen.is_uniform ? seen->uniform_numbers : seen->numbers;
    const uint8_t *found =
        memchr(numbers, chosen.number, chosen.is_uniform ? seen->uniform_count : seen->count);
    if (!found)
        return false;

    size_t row = (size_t)(found - numbers);
    uint32_t active = chosen.is_uniform || !record->active_mask ? UINT32_MAX : record->active_mask;
    struct known_lanes before = *lanes;
    lanes->mask |= active;
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        if (active & BIT(lane))
            lanes->values[lane] =
                chosen.is_uniform ? seen->uniform_values[row] : seen->values[row][lane];
    }
    return memcmp(&before, lanes, sizeof before) != 0;
}

bool values_note(struct warp_timeline *timeline, struct warp_path *path,
                 const struct record *record, struct error *err)
{
    const struct timeline_options *options = &timeline->options;
    if (options->register_count > 0 && !path->registers) {
        path->registers = calloc(options->register_count, sizeof *path->registers);
        if (!path->registers)
            return fail_memory(err);
        timeline->held_bytes += options->register_count * sizeof *path->registers;
    }
    for (uint32_t i = 0; i < options->register_count; i++) {
        if (!observe(&path->registers[i], options->registers[i], record))
            continue;
        struct value_change change = {path->steps - 1, i, timeline->value_texts.size};
        array_push(&path->changes, change);
        append_lanes(&timeline->value_texts, &path->registers[i], options->style);
        timeline->held_bytes += sizeof change;
    }
    return path->changes.failed || timeline->value_texts.failed ? fail_memory(err) : true;
}
