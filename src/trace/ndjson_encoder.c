/* Writes the fields of record_fields.h, each with the comma that follows it. `warp` comes last. */
#include "trace/ndjson_encoder.h"

#include "base/digits.h"
#include "base/span.h"
#include "base/util.h"
#include "trace/names.h"
#include "trace/tma.h"

enum {
    LONGEST_U32 = sizeof "4294967295," - 1,
    LONGEST_LINE = (RECORD_MAX_REGISTERS + 1) * WARP_LANES * LONGEST_U32 + 2048,
};

static INLINED char *put_number_field(char *at, const char *key, uint64_t value)
{
    return put_text(put_u64(put_text(at, key), value), ",");
}

static INLINED char *put_hex_field(char *at, const char *key, uint64_t value)
{
    at = put_text(put_text(at, key), "\"");
    return put_text(put_hex(at, value), "\",");
}

static INLINED char *put_fragment(char *at, const struct ndjson_fragment *fragment)
{
    size_t size = fragment->size;
    if (size <= sizeof *fragment / 2)
        memcpy(at, fragment, sizeof *fragment / 2);
    else
        memcpy(at, fragment, sizeof *fragment);
    return at + size;
}

static void end_fragment(struct ndjson_fragment *fragment, const char *end)
{
    fragment->size = (uint8_t)(end - fragment->text);
}

static void remember_launch(struct ndjson_encoder *encoder, const struct record *record)
{
    encoder->context = record->context;
    encoder->launch_id = record->launch_id;
    struct ndjson_fragment *context = &encoder->context_text;
    struct ndjson_fragment *launch = &encoder->launch_text;
    end_fragment(context, put_hex_field(context->text, "\"ctx\":", record->context));
    end_fragment(launch, put_number_field(launch->text, "\"grid_launch_id\":", record->launch_id));
}

static void remember_warp(struct ndjson_encoder *encoder, const struct record *record)
{
    encoder->warp = record->warp;
    memcpy(encoder->cta, record->cta, sizeof encoder->cta);
    char *at = put_text(encoder->cta_text.text, "\"cta\":[");
    end_fragment(&encoder->cta_text, put_text(put_triple(at, record->cta), "],"));
    at = put_text(encoder->warp_text.text, "\"warp\":");
    end_fragment(&encoder->warp_text, put_text(put_u32(at, record->warp), "}\n"));
}

static void remember_mask(struct ndjson_encoder *encoder, uint32_t mask)
{
    encoder->active_mask = mask;
    char *at = encoder->mask_text.text;
    end_fragment(&encoder->mask_text, mask ? put_hex_field(at, "\"active_mask\":", mask) : at);
}

static void remember_timestamp(struct ndjson_encoder *encoder, uint64_t timestamp)
{
    encoder->timestamp = timestamp;
    char *at = encoder->timestamp_text.text;
    end_fragment(&encoder->timestamp_text, put_number_field(at, "\"timestamp\":", timestamp));
}

static void refresh_fragments(struct ndjson_encoder *encoder, const struct record *record)
{
    bool all = !encoder->primed;
    encoder->primed = true;
    if (all || record->context != encoder->context || record->launch_id != encoder->launch_id)
        remember_launch(encoder, record);
    if (all || record->warp != encoder->warp ||
        memcmp(record->cta, encoder->cta, sizeof encoder->cta) != 0)
        remember_warp(encoder, record);
    if (all || record->active_mask != encoder->active_mask)
        remember_mask(encoder, record->active_mask);
    if (all || record->timestamp != encoder->timestamp)
        remember_timestamp(encoder, record->timestamp);
}

/* Turns the comma after an array's last item into its bracket. */
static INLINED char *end_array(char *at)
{
    return put_text(at - 1, "],");
}

static INLINED char *put_words(char *at, const uint32_t *words, size_t count)
{
    at = put_text(at, "[");
    for (size_t i = 0; i < count; i++)
        at = put_text(put_u32(at, words[i]), ",");
    return end_array(at);
}

/* Many registers hold one value in all lanes. */
static char *put_lanes(char *at, const uint32_t lanes[WARP_LANES])
{
    uint32_t differences = 0;
    for (size_t lane = 0; lane < WARP_LANES; lane++)
        differences |= lanes[lane] ^ lanes[0];
    if (differences)
        return put_words(at, lanes, WARP_LANES);

    char item[LONGEST_U32 + DIGITS_SLACK] = {0};
    size_t size = (size_t)(put_text(put_u32(item, lanes[0]), ",") - item);
    at = put_text(at, "[");
    for (size_t lane = 0; lane < WARP_LANES; lane++, at += size)
        memcpy(at, item, 16);
    return end_array(at);
}

static char *put_register_numbers(char *at, const uint8_t *numbers, size_t count)
{
    at = put_text(at, "[");
    for (size_t i = 0; i < count; i++)
        at = put_text(put_u32(at, numbers[i]), ",");
    return end_array(at);
}

/* The addresses of a warp mostly differ in their last eight digits alone. */
static char *put_addresses(char *at, const uint64_t addresses[WARP_LANES])
{
    uint64_t base = addresses[0] - addresses[0] % EIGHT_DIGITS;
    char leading[24] = {0};
    size_t size = (size_t)(put_u64(leading, base / EIGHT_DIGITS) - leading);

    at = put_text(at, "\"addrs\":[");
    for (size_t lane = 0; lane < WARP_LANES; lane++) {
        uint64_t address = addresses[lane];
        if (base > 0 && address >= base && address - base < EIGHT_DIGITS) {
            memcpy(at, leading, 16);
            at = put_padded(at + size, spread_decimal((uint32_t)(address - base)));
        } else {
            at = put_u64(at, address);
        }
        at = put_text(at, ",");
    }
    return end_array(at);
}

static INLINED char *put_origin(char *at, const struct ndjson_encoder *encoder)
{
    at = put_fragment(at, &encoder->cta_text);
    at = put_fragment(at, &encoder->context_text);
    return put_fragment(at, &encoder->launch_text);
}

static INLINED char *put_instruction(char *at, const struct record *record)
{
    at = put_number_field(at, "\"opcode_id\":", record->opcode_id);
    return put_hex_field(at, "\"pc\":", record->pc);
}

static INLINED char *put_order(char *at, const struct ndjson_encoder *encoder,
                               const struct record *record)
{
    at = put_fragment(at, &encoder->timestamp_text);
    return put_number_field(at, "\"trace_index\":", record->trace_index);
}

static char *put_ipoint(char *at, const struct record_memory *memory)
{
    return put_text(at, memory->after ? "\"ipoint\":\"A\"," : "\"ipoint\":\"B\",");
}

static char *put_type(char *at, const struct record *record)
{
#define AS_MEMBER(mode, name, payload, probe)                                                      \
    {"\"type\":\"" name "\",", sizeof "\"type\":\"" name "\"," - 1},
    static const struct span members[] = {MODES(AS_MEMBER)};
    return mempcpy(at, members[record->type].text, members[record->type].size);
}

static char *put_opcode_fields(char *at, const struct ndjson_encoder *encoder,
                               const struct record *record)
{
    at = put_fragment(at, &encoder->mask_text);
    at = put_origin(at, encoder);
    at = put_instruction(at, record);
    at = put_order(at, encoder, record);
    return put_type(at, record);
}

static char *put_register_fields(char *at, const struct ndjson_encoder *encoder,
                                 const struct record *record)
{
    const struct record_registers *registers = &record->registers;
    at = put_fragment(at, &encoder->mask_text);
    at = put_origin(at, encoder);
    at = put_instruction(at, record);
    at = put_text(at, "\"regs\":[");
    if (registers->count > 0) {
        for (size_t i = 0; i < registers->count; i++)
            at = put_lanes(at, registers->values[i]);
        at = put_text(end_array(at), "\"regs_indices\":");
        at = put_register_numbers(at, registers->numbers, registers->count);
    } else {
        at = put_text(at, "],");
    }
    at = put_order(at, encoder, record);
    at = put_type(at, record);
    if (registers->uniform_count > 0) {
        at = put_text(at, "\"uregs\":");
        at = put_words(at, registers->uniform_values, registers->uniform_count);
        at = put_text(at, "\"uregs_indices\":");
        at = put_register_numbers(at, registers->uniform_numbers, registers->uniform_count);
    }
    return at;
}

static char *put_address_fields(char *at, const struct ndjson_encoder *encoder,
                                const struct record *record)
{
    const struct record_memory *memory = &record->memory;
    bool stated = memory->attribution != CLUSTER_NOT_STATED;
    bool attributed = memory->attribution == CLUSTER_SUPPORTED;
    at = put_fragment(at, &encoder->mask_text);
    at = put_addresses(at, memory->addresses);
    if (stated) {
        const char *name = cluster_attribution_names[memory->attribution - CLUSTER_SUPPORTED];
        at = put_text(at, "\"cluster_attribution\":\"");
        at = put_text(put_text(at, name), "\",");
    }
    if (attributed)
        at = put_hex_field(at, "\"cluster_shared_mask\":", memory->cluster_shared_mask);
    at = put_origin(at, encoder);
    at = put_ipoint(at, memory);
    if (attributed)
        at = put_number_field(at, "\"issuer_cluster_rank\":", memory->issuer_rank);
    at = put_instruction(at, record);
    if (stated)
        at = put_number_field(at, "\"static_memory_space\":", memory->space);
    if (attributed)
        at = put_lanes(put_text(at, "\"target_cluster_ranks\":"), memory->target_ranks);
    at = put_order(at, encoder, record);
    return put_type(at, record);
}

static char *put_value_fields(char *at, const struct ndjson_encoder *encoder,
                              const struct record *record)
{
    const struct record_memory *memory = &record->memory;
    at = put_number_field(at, "\"access_size\":", memory->access_size);
    at = put_fragment(at, &encoder->mask_text);
    at = put_addresses(at, memory->addresses);
    at = put_origin(at, encoder);
    at = put_ipoint(at, memory);
    at = put_text(at, memory->is_load ? "\"is_load\":true," : "\"is_load\":false,");
    at = put_number_field(at, "\"mem_space\":", memory->space);
    at = put_instruction(at, record);
    at = put_order(at, encoder, record);
    at = put_text(put_type(at, record), "\"values\":[");
    size_t words = min_u64(divide_up(memory->access_size, 4), RECORD_MAX_VALUE_WORDS);
    for (size_t lane = 0; lane < WARP_LANES; lane++)
        at = words > 0 ? put_words(at, memory->values[lane], words) : put_text(at, "[],");
    return end_array(at);
}

/* The decoded transfer goes straight to `out`, so the line is made in three parts. */
static char *put_tma_fields(char *at, const struct ndjson_encoder *encoder,
                            const struct record *record, struct buffer *out)
{
    at = put_fragment(at, &encoder->mask_text);
    at = put_fragment(at, &encoder->cta_text);
    at = put_fragment(at, &encoder->context_text);
    at = put_hex_field(at, "\"desc_addr\":", record->tma.descriptor_address);
    at = put_text(at, "\"desc_raw\":[");
    for (size_t i = 0; i < TMA_DESCRIPTOR_WORDS; i++)
        at = put_text(put_hex16(put_text(at, "\""), record->tma.descriptor[i]), "\",");
    at = put_fragment(end_array(at), &encoder->launch_text);
    at = put_instruction(at, record);
    at = put_fragment(at, &encoder->timestamp_text);
    at = put_text(at, "\"tma_transfer_info\":");
    out->size = (size_t)(at - out->data);

    tma_append_transfer_info(&record->tma, out);

    at = buffer_reserve(out, LONGEST_LINE);
    if (!at)
        return NULL;
    at = put_number_field(at, ",\"trace_index\":", record->trace_index);
    return put_type(at, record);
}

static char *put_time_fields(char *at, const struct ndjson_encoder *encoder,
                             const struct record *record)
{
    at = put_fragment(at, &encoder->mask_text);
    at = put_fragment(at, &encoder->cta_text);
    at = put_fragment(at, &encoder->context_text);
    at = put_number_field(at, "\"gpu_cycles\":", record->time.cycles);
    at = put_number_field(at, "\"gpu_ns\":", record->time.nanoseconds);
    at = put_fragment(at, &encoder->launch_text);
    at = put_hex_field(at, "\"guard_mask\":", record->time.guard_mask);
    at = put_instruction(at, record);
    at = put_number_field(at, "\"probe_cycles\":", record->time.probe_cycles);
    at = put_number_field(at, "\"sm\":", record->time.sm);
    at = put_order(at, encoder, record);
    return put_type(at, record);
}

void ndjson_append_record(struct ndjson_encoder *encoder, const struct record *record,
                          struct buffer *out)
{
    char *at = buffer_reserve(out, LONGEST_LINE);
    if (!at)
        return;
    refresh_fragments(encoder, record);
    at = put_text(at, "{");
    switch (mode_payloads[record->type]) {
    case PAYLOAD_REGISTERS:
        at = put_register_fields(at, encoder, record);
        break;
    case PAYLOAD_ADDRESSES:
        at = put_address_fields(at, encoder, record);
        break;
    case PAYLOAD_VALUES:
        at = put_value_fields(at, encoder, record);
        break;
    case PAYLOAD_TMA:
        at = put_tma_fields(at, encoder, record, out);
        break;
    case PAYLOAD_TIME:
        at = put_time_fields(at, encoder, record);
        break;
    default:
        at = put_opcode_fields(at, encoder, record);
        break;
    }
    if (at)
        out->size = (size_t)(put_fragment(at, &encoder->warp_text) - out->data);
}
