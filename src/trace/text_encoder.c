#include "trace/text_encoder.h"

#include "base/digits.h"
#include "base/util.h"
#include "trace/tma.h"

enum {
    LONGEST_CELL = sizeof "Reg15_T31: 0x00000000 ",
    LONGEST_BLOCK = (RECORD_MAX_REGISTERS + 1) * WARP_LANES * LONGEST_CELL + 1024, /* less SASS */
    ADDRESSES_IN_A_ROW = 4,
};

static char *put_header(char *at, const struct record *record, const char *sass)
{
    bool is_brief = BIT(record->type) & REGISTER_MODES;
    at = put_hex(put_text(at, "CTX "), record->context);
    if (!is_brief)
        at = put_u64(put_text(at, " - kernel_launch_id "), record->launch_id);
    at = put_triple(put_text(at, " - CTA "), record->cta);
    at = put_u32(put_text(at, " - warp "), record->warp);
    if (!is_brief)
        at = put_u32(put_text(at, " - PC "), record->pc);
    at = put_text(put_text(at, " - "), sass);
    return put_text(at, mode_payloads[record->type] == PAYLOAD_EMPTY ? "\n" : ":\n");
}

static char *put_lane_label(char *at, unsigned lane)
{
    char label[] = {'T', (char)('0' + lane / 10), (char)('0' + lane % 10), ':', ' '};
    return put_bytes(at, label, sizeof label);
}

/* "Reg1_T07: 0x0000002a ". */
static INLINED char *put_cell(char *at, const char *name, unsigned row, unsigned lane,
                              uint32_t value)
{
    at = put_text(put_u32(put_text(at, name), row), "_");
    return put_text(put_hex8(put_lane_label(at, lane), value), " ");
}

static char *put_registers(char *at, const struct record_registers *registers)
{
    for (unsigned row = 0; row < registers->count; row++) {
        at = put_text(at, "  * ");
        for (unsigned lane = 0; lane < WARP_LANES; lane++)
            at = put_cell(at, "Reg", row, lane, registers->values[row][lane]);
        at = put_text(at, "\n");
    }
    if (registers->uniform_count == 0)
        return at;
    at = put_text(at, "  * UR: ");
    for (unsigned i = 0; i < registers->uniform_count; i++) {
        at = put_text(put_u32(put_text(at, "UR"), i), ": ");
        at = put_text(put_hex8(at, registers->uniform_values[i]), " ");
    }
    return put_text(at, "\n");
}

static bool is_active(const struct record *record, unsigned lane)
{
    if (record->active_mask == 0)
        return record->memory.addresses[lane] != 0;
    return record->active_mask & BIT(lane);
}

static char *put_addresses(char *at, const struct record *record)
{
    at = put_text(at, "  Memory Addresses:\n  * ");
    unsigned printed = 0;
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        if (!is_active(record, lane))
            continue;
        at = put_text(put_hex16(put_lane_label(at, lane), record->memory.addresses[lane]), " ");
        if (++printed % ADDRESSES_IN_A_ROW == 0 && lane < WARP_LANES - 1)
            at = put_text(at, "\n    ");
    }
    return put_text(at, "\n");
}

static char *put_values(char *at, const struct record *record)
{
    const struct record_memory *memory = &record->memory;
    at = put_text(at, memory->is_load ? "  * Access: load" : "  * Access: store");
    at = put_u32(put_text(at, " - size "), memory->access_size);
    at = put_u32(put_text(at, " - space "), memory->space);
    at = put_text(at, memory->after ? " - ipoint A\n" : " - ipoint B\n");
    size_t words = min_u64(divide_up(memory->access_size, 4), RECORD_MAX_VALUE_WORDS);
    for (unsigned word = 0; word < words; word++) {
        at = put_text(at, "  * ");
        for (unsigned lane = 0; lane < WARP_LANES; lane++) {
            if (is_active(record, lane))
                at = put_cell(at, "Val", word, lane, memory->values[lane][word]);
        }
        at = put_text(at, "\n");
    }
    return at;
}

static char *put_descriptor(char *at, const struct record_tma *tma)
{
    at = put_hex16(put_text(at, "  * Descriptor: "), tma->descriptor_address);
    at = put_text(at, "\n  * Raw: ");
    for (size_t i = 0; i < TMA_DESCRIPTOR_WORDS; i++)
        at = put_text(put_hex16(at, tma->descriptor[i]), " ");
    return put_text(at, "\n");
}

static char *put_time(char *at, const struct record_time *time)
{
    at = put_u32(put_text(at, "  * Time: SM "), time->sm);
    at = put_u64(put_text(at, " - "), time->nanoseconds);
    at = put_u32(put_text(at, " ns - "), time->cycles);
    at = put_u32(put_text(at, " cycles - probe "), time->probe_cycles);
    return put_text(put_hex8(put_text(at, " - guard "), time->guard_mask), "\n");
}

void text_append_record(const struct record *record, const char *sass, struct buffer *out)
{
    sass = sass ? sass : "";
    char *at = buffer_reserve(out, LONGEST_BLOCK + strlen(sass));
    if (!at)
        return;
    at = put_header(at, record, sass);
    enum payload payload = mode_payloads[record->type];
    if (payload == PAYLOAD_REGISTERS)
        at = put_registers(at, &record->registers);
    if (payload == PAYLOAD_ADDRESSES || payload == PAYLOAD_VALUES)
        at = put_addresses(at, record);
    if (payload == PAYLOAD_VALUES)
        at = put_values(at, record);
    if (payload == PAYLOAD_TMA)
        at = put_descriptor(at, &record->tma);
    if (payload == PAYLOAD_TIME)
        at = put_time(at, &record->time);
    out->size = (size_t)(at - out->data);

    if (payload == PAYLOAD_TMA) {
        buffer_puts(out, "  * Transfer: ");
        tma_append_transfer_info(&record->tma, out);
        buffer_putc(out, '\n');
    }
    buffer_putc(out, '\n');
}
