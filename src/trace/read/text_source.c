/* Text traces. A record is a header line and the rows that follow it. */
#include "trace/read/source.h"

#include "base/dictionary.h"
#include "base/json/scan.h"
#include "base/util.h"
#include "trace/read/decode.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    WORD_DIGITS = 8,
    ADDRESS_DIGITS = 16,
};

struct text_source {
    struct source source;
    struct input *input;
    struct span held_line; /* the header that ended the last record */
    uint64_t record_count;
    bool has_record;
    bool ended_with_blank;
    uint64_t header_line;
    uint32_t listed_lanes;
    struct record record;
    struct buffer sass;
    struct buffer transfer;
    uint32_t row_count;
    struct dictionary register_rows; /* SASS to the uint32_t rows of its latest reg_trace */
};

static bool take_u32(struct span *rest, const char *prefix, uint32_t *number)
{
    uint64_t wide;
    if (!span_take(rest, prefix) || !span_take_number(rest, 10, &wide) || wide > UINT32_MAX)
        return false;
    *number = (uint32_t)wide;
    return true;
}

/* The fixed width shows a number that was cut short. Takes the spaces that follow too. */
static bool take_hex(struct span *rest, const char *prefix, size_t digits, uint64_t *number)
{
    if (!span_take(rest, prefix))
        return false;
    size_t before = rest->size;
    bool ok = span_take_number(rest, 16, number) && before - rest->size == digits;
    *rest = span_trim(*rest);
    return ok;
}

/* "T07: 0x0000002a". */
static bool take_lane(struct span *rest, size_t digits, uint32_t *lane, uint64_t *number)
{
    return take_u32(rest, "T", lane) && *lane < WARP_LANES &&
           take_hex(rest, ": 0x", digits, number);
}

/* "Reg1_T07: 0x0000002a". */
static bool take_cell(struct span *rest, const char *name, uint32_t *row, uint32_t *lane,
                      uint64_t *number)
{
    return take_u32(rest, name, row) && span_take(rest, "_") &&
           take_lane(rest, WORD_DIGITS, lane, number);
}

/* A file whose lines end with CR alone must not pass for one long header. */
static bool has_stray_return(struct span line)
{
    return memchr(line.text, '\r', line.size) != NULL;
}

static bool parse_header(struct text_source *text, struct span rest)
{
    struct record *record = &text->record;
    memset(record, 0, sizeof *record);
    if (has_stray_return(rest) || !span_take(&rest, "CTX 0x") ||
        !span_take_number(&rest, 16, &record->context))
        return false;
    bool is_brief = !span_take(&rest, " - kernel_launch_id ");
    if ((!is_brief && !span_take_number(&rest, 10, &record->launch_id)) ||
        !take_u32(&rest, " - CTA ", &record->cta[0]) || !take_u32(&rest, ",", &record->cta[1]) ||
        !take_u32(&rest, ",", &record->cta[2]) || !take_u32(&rest, " - warp ", &record->warp) ||
        (!is_brief && !take_u32(&rest, " - PC ", &record->pc)) || !span_take(&rest, " -"))
        return false;

    bool has_rows = span_ends_with(rest, ":");
    if (!has_rows && (is_brief || (input_at_open_end(text->input) && !span_ends_with(rest, ";"))))
        return false;
    struct span sass = span_trim((struct span){rest.text, rest.size - has_rows});
    text->sass.size = 0;
    buffer_append(&text->sass, sass.text, sass.size);

    record->type = is_brief ? MODE_REG : has_rows ? MODE_MEM_ADDR : MODE_OPCODE;
    record->opcode_id = record->pc / INSTRUCTION_BYTES;
    record->trace_index = text->record_count;
    text->listed_lanes = text->row_count = 0;
    return true;
}

static bool parse_registers(struct text_source *text, struct span rest)
{
    struct record_registers *registers = &text->record.registers;
    if (registers->count == RECORD_MAX_REGISTERS)
        return false;
    for (uint32_t expected = 0; expected < WARP_LANES; expected++) {
        uint32_t row;
        uint32_t lane;
        uint64_t value;
        if (!take_cell(&rest, "Reg", &row, &lane, &value) || row != registers->count ||
            lane != expected)
            return false;
        registers->values[row][lane] = (uint32_t)value;
    }
    registers->count++;
    return rest.size == 0;
}

static bool parse_uniforms(struct text_source *text, struct span rest)
{
    struct record_registers *registers = &text->record.registers;
    for (rest = span_trim(rest); rest.size > 0; registers->uniform_count++) {
        uint32_t position;
        uint64_t value;
        if (!take_u32(&rest, "UR", &position) || position != registers->uniform_count ||
            position >= RECORD_MAX_REGISTERS || !take_hex(&rest, ": 0x", WORD_DIGITS, &value))
            return false;
        registers->uniform_values[position] = (uint32_t)value;
    }
    return registers->uniform_count > 0;
}

static bool parse_addresses(struct text_source *text, struct span rest)
{
    while (rest.size > 0) {
        uint32_t lane;
        uint64_t address;
        if (!take_lane(&rest, ADDRESS_DIGITS, &lane, &address))
            return false;
        text->record.memory.addresses[lane] = address;
        text->listed_lanes |= BIT(lane);

        /* Only a writer that knows the active lanes lists an address of 0. */
        if (address == 0 || text->record.active_mask)
            text->record.active_mask = text->listed_lanes;
    }
    return true;
}

static bool parse_access(struct text_source *text, struct span rest)
{
    struct record_memory *memory = &text->record.memory;
    uint32_t size;
    uint32_t space;
    memory->is_load = span_take(&rest, " load");
    if ((!memory->is_load && !span_take(&rest, " store")) || !take_u32(&rest, " - size ", &size) ||
        !take_u32(&rest, " - space ", &space) || !span_take(&rest, " - ipoint ") ||
        size > sizeof memory->values[0] || space > UINT8_MAX)
        return false;
    text->record.type = MODE_MEM_VALUE;
    memory->access_size = (uint8_t)size;
    memory->space = (uint8_t)space;
    memory->after = span_is(rest, "A");
    return memory->after || span_is(rest, "B");
}

static bool parse_values(struct text_source *text, struct span rest)
{
    uint32_t lanes = 0;
    while (rest.size > 0) {
        uint32_t word;
        uint32_t lane;
        uint64_t value;
        if (!take_cell(&rest, "Val", &word, &lane, &value) || word >= RECORD_MAX_VALUE_WORDS)
            return false;
        text->record.memory.values[lane][word] = (uint32_t)value;
        lanes |= BIT(lane);
    }
    return lanes == text->listed_lanes;
}

static bool parse_descriptor(struct text_source *text, struct span rest)
{
    text->record.type = MODE_TMA;
    text->record.tma = (struct record_tma){0};
    return take_hex(&rest, " 0x", ADDRESS_DIGITS, &text->record.tma.descriptor_address);
}

static bool parse_raw(struct text_source *text, struct span rest)
{
    rest = span_trim(rest);
    for (size_t i = 0; i < TMA_DESCRIPTOR_WORDS; i++) {
        if (!take_hex(&rest, "0x", ADDRESS_DIGITS, &text->record.tma.descriptor[i]))
            return false;
    }
    return rest.size == 0;
}

static bool parse_transfer(struct text_source *text, struct span rest)
{
    text->transfer.size = 0;
    buffer_append(&text->transfer, rest.text, rest.size);
    if (!scan_value(&text->transfer))
        return false;
    decode_transfer(span_of_buffer(&text->transfer), &text->record.tma);
    return true;
}

static bool parse_time(struct text_source *text, struct span rest)
{
    struct record_time *time = &text->record.time;
    uint64_t guard = 0;
    text->record.type = MODE_TIME;
    bool ok = take_u32(&rest, " SM ", &time->sm) && span_take(&rest, " - ") &&
              span_take_number(&rest, 10, &time->nanoseconds) &&
              take_u32(&rest, " ns - ", &time->cycles) &&
              take_u32(&rest, " cycles - probe ", &time->probe_cycles) &&
              take_hex(&rest, " - guard 0x", WORD_DIGITS, &guard);
    time->guard_mask = (uint32_t)guard;
    return ok && rest.size == 0;
}

static const struct row_kind {
    const char *start;
    enum mode type; /* of the record so far */
    bool (*parse)(struct text_source *text, struct span rest);
    const char *name;
} row_kinds[] = {
    {"Reg", MODE_REG, parse_registers, "register"},
    {"UR:", MODE_REG, parse_uniforms, "uniform register"},
    {"Access:", MODE_MEM_ADDR, parse_access, "access"},
    {"Val", MODE_MEM_VALUE, parse_values, "value"},
    {"Descriptor:", MODE_MEM_ADDR, parse_descriptor, "descriptor"},
    {"Raw:", MODE_TMA, parse_raw, "descriptor"},
    {"Transfer:", MODE_TMA, parse_transfer, "transfer"},
    {"Time:", MODE_MEM_ADDR, parse_time, "time"},
    {"T", MODE_MEM_ADDR, parse_addresses, "address"},
};

static bool parse_row(struct text_source *text, struct span line, struct error *err)
{
    if (span_is(line, "Memory Addresses:"))
        return true;
    bool is_starred = span_take(&line, "*");
    line = span_trim(line);

    for (const struct row_kind *kind = row_kinds; kind < row_kinds + COUNT_OF(row_kinds); kind++) {
        /* A start with a colon is a label. Any other begins the row's first cell. */
        struct span rest = line;
        bool is_label = span_ends_with(span_of(kind->start), ":");
        if (!span_take(&rest, kind->start) || !(is_label || (rest.size && is_digit(*rest.text))))
            continue;
        if (!text->has_record || text->record.type != kind->type)
            return fail(err, "%s row without its header", kind->name);
        text->row_count++;
        return kind->parse(text, is_label ? rest : line) ||
               (text->transfer.failed ? fail_memory(err)
                                      : fail(err, "malformed %s row", kind->name));
    }
    return (is_starred && !input_at_open_end(text->input)) ||
           fail(err, "not a record header or a row");
}

static struct span sass_of(struct text_source *text)
{
    return (struct span){buffer_string(&text->sass), text->sass.size};
}

static enum read_result give_record(struct text_source *text, struct source_entry *entry)
{
    text->has_record = false;
    text->record_count++;
    entry->line_number = text->header_line;
    entry->record = &text->record;
    entry->sass = sass_of(text);

    uint32_t *rows =
        text->record.type == MODE_REG ? dictionary_add(&text->register_rows, entry->sass) : NULL;
    if (rows)
        *rows = text->row_count;
    return READ_ENTRY;
}

/* Either an editor or a kill may have taken the last blank line. A kill may have taken rows too. */
static enum read_result give_last_record(struct text_source *text, struct source_entry *entry)
{
    bool is_whole = text->ended_with_blank || text->record.type == MODE_OPCODE ||
                    text->record.type == MODE_TIME || span_ends_with(sass_of(text), "EXIT ;");
    const uint32_t *usual_rows =
        text->record.type == MODE_REG ? dictionary_find(&text->register_rows, sass_of(text)) : NULL;
    if (is_whole || (usual_rows && *usual_rows == text->row_count))
        return give_record(text, entry);

    error_set(&text->source.incomplete, "the record in line %" PRIu64 " %s cut off",
              text->header_line, usual_rows ? "is" : "may be");
    return usual_rows ? READ_END : give_record(text, entry);
}

static bool start_record(struct text_source *text, struct span header, struct error *err)
{
    text->header_line = text->input->line_number;
    text->has_record = parse_header(text, header);
    return text->has_record || fail(err, "malformed record header");
}

static enum read_result text_next(struct source *source, struct source_entry *entry,
                                  struct error *err)
{
    struct text_source *text = (struct text_source *)source;
    for (;;) {
        struct span line = text->held_line;
        text->held_line = (struct span){0};
        bool was_read = line.text || input_next_line(text->input, &line, err);
        entry->line_number = text->input->line_number;
        if (!was_read)
            return READ_FAILED;
        if (!line.text)
            return text->has_record ? give_last_record(text, entry) : READ_END;

        line = span_trim(line);
        bool starts_record = line.size > 0 && line.text[0] == 'C';
        if (starts_record && text->has_record) {
            text->held_line = line;
            return give_record(text, entry);
        }
        text->ended_with_blank = line.size == 0 && !input_at_open_end(text->input);
        if (line.size == 0 ||
            (starts_record ? start_record(text, line, err) : parse_row(text, line, err)))
            continue;

        source->lost_last_line = input_at_open_end(text->input) && !has_stray_return(line);
        text->has_record &= !source->lost_last_line;
        return READ_BAD_LINE;
    }
}

static void text_close(struct source *source)
{
    struct text_source *text = (struct text_source *)source;
    buffer_free(&text->sass);
    buffer_free(&text->transfer);
    dictionary_free(&text->register_rows);
    free(text);
}

struct source *text_source_new(struct input *input)
{
    struct text_source *text = calloc(1, sizeof *text);
    if (!text)
        return NULL;
    text->source = (struct source){.next = text_next, .close = text_close};
    text->input = input;
    text->register_rows.item_size = sizeof text->row_count;
    return &text->source;
}
