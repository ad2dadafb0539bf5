#include "../support/random_trace.h"

#include "base/digits.h"
#include "base/file.h"
#include "base/json/scan.h"
#include "trace/ndjson_encoder.h"
#include "trace/read/decode.h"
#include "trace/schema_rules.h"
#include "trace/text_encoder.h"

#include <inttypes.h>
#include <json-c/json.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#undef fail
#include <cmocka.h>

static void check_number(uint64_t value)
{
    char got[160];
    char wanted[160];
    uint32_t low = (uint32_t)value;
    char *at = put_text(put_u64(got, value), " ");
    at = put_text(put_u32(at, low), " ");
    at = put_text(put_hex(at, value), " ");
    at = put_text(put_hex8(at, low), " ");
    *put_hex16(at, value) = '\0';
    snprintf(wanted, sizeof wanted, "%" PRIu64 " %u 0x%" PRIx64 " 0x%08x 0x%016" PRIx64, value, low,
             value, low, value);
    assert_string_equal(got, wanted);
}

static void numbers_match_printf(void **state)
{
    (void)state;
    for (uint64_t part = 0; part < 10000; part++) {
        check_number(part);
        check_number(part * 10001);
    }
    uint64_t power = 1;
    for (unsigned exponent = 0; exponent < 64; exponent++, power *= 10) {
        check_number(power);
        check_number(power - 1);
        check_number(UINT64_MAX >> exponent);
        check_number(UINT64_C(1) << exponent);
    }
    uint64_t seed = 1;
    for (unsigned i = 0; i < 100000; i++)
        check_number(random_next(&seed) >> i % 64);
}

static json_object *field(json_object *object, const char *key)
{
    return json_object_object_get(object, key);
}

static uint64_t number(json_object *value)
{
    if (json_object_is_type(value, json_type_string))
        return strtoull(json_object_get_string(value), NULL, 16);
    return json_object_get_uint64(value);
}

static size_t length_of(json_object *array)
{
    return array ? json_object_array_length(array) : 0;
}

static uint64_t item(json_object *array, size_t index)
{
    return index < length_of(array) ? number(json_object_array_get_idx(array, index)) : 0;
}

static void parse_registers(json_object *line, struct record_registers *registers)
{
    registers->count = length_of(field(line, "regs"));
    registers->uniform_count = length_of(field(line, "uregs"));
    for (size_t i = 0; i < RECORD_MAX_REGISTERS; i++) {
        json_object *lanes = json_object_array_get_idx(field(line, "regs"), i);
        for (size_t lane = 0; lane < WARP_LANES; lane++)
            registers->values[i][lane] = item(lanes, lane);
        registers->numbers[i] = item(field(line, "regs_indices"), i);
        registers->uniform_numbers[i] = item(field(line, "uregs_indices"), i);
        registers->uniform_values[i] = item(field(line, "uregs"), i);
    }
}

static void parse_memory(json_object *line, struct record_memory *memory)
{
    json_object *values = field(line, "values");
    memory->after = strcmp(json_object_get_string(field(line, "ipoint")), "A") == 0;
    memory->space = number(field(line, values ? "mem_space" : "static_memory_space"));
    memory->attribution = field(line, "cluster_attribution") ? CLUSTER_SUPPORTED : 0;
    memory->cluster_shared_mask = number(field(line, "cluster_shared_mask"));
    memory->issuer_rank = number(field(line, "issuer_cluster_rank"));
    memory->is_load = json_object_get_boolean(field(line, "is_load"));
    memory->access_size = number(field(line, "access_size"));
    for (size_t lane = 0; lane < WARP_LANES; lane++) {
        memory->addresses[lane] = item(field(line, "addrs"), lane);
        memory->target_ranks[lane] = item(field(line, "target_cluster_ranks"), lane);
        for (size_t word = 0; values && word < RECORD_MAX_VALUE_WORDS; word++)
            memory->values[lane][word] = item(json_object_array_get_idx(values, lane), word);
    }
}

/* Through json-c. Of a TMA record, only the common fields. */
static struct record parse_record(const char *text)
{
    json_object *line = json_tokener_parse(text);
    assert_non_null(line);
    struct record record;
    memset(&record, 0, sizeof record);
    while (strcmp(mode_names[record.type], json_object_get_string(field(line, "type"))) != 0)
        record.type++;
    for (size_t axis = 0; axis < 3; axis++)
        record.cta[axis] = item(field(line, "cta"), axis);
    record.warp = number(field(line, "warp"));
    record.opcode_id = number(field(line, "opcode_id"));
    record.pc = number(field(line, "pc"));
    record.active_mask = number(field(line, "active_mask"));
    record.context = number(field(line, "ctx"));
    record.launch_id = number(field(line, "grid_launch_id"));
    record.trace_index = number(field(line, "trace_index"));
    record.timestamp = number(field(line, "timestamp"));
    if (BIT(record.type) & REGISTER_MODES)
        parse_registers(line, &record.registers);
    if (record.type == MODE_MEM_ADDR || record.type == MODE_MEM_VALUE)
        parse_memory(line, &record.memory);
    if (record.type == MODE_TIME)
        record.time =
            (struct record_time){number(field(line, "gpu_ns")), number(field(line, "gpu_cycles")),
                                 number(field(line, "sm")), number(field(line, "guard_mask")),
                                 number(field(line, "probe_cycles"))};
    json_object_put(line);
    return record;
}

static void check_line(const struct record *record, const char *line)
{
    struct buffer again = {0};
    ndjson_append_record(&(struct ndjson_encoder){0}, record, &again);
    assert_string_equal(buffer_string(&again), line);
    buffer_free(&again);
}

static void reference_lines_come_out_the_same(void **state)
{
    (void)state;
    FILE *file = fopen(TEST_DATA "/formats/reference_records.ndjson", "r");
    assert_non_null(file);
    char *line = NULL;
    size_t capacity = 0;
    uint32_t types = 0;
    while (getline(&line, &capacity, file) > 0) {
        struct record record = parse_record(line);
        check_line(&record, line);
        types |= BIT(record.type);
    }
    assert_int_equal(types, BIT(MODE_TMA) - 1);
    free(line);
    fclose(file);
}

static void random_records_survive_json_c(void **state)
{
    (void)state;
    struct ndjson_encoder encoder = {0};
    struct buffer line = {0};
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct random_trace *trace = random_trace_new(seed);
        struct wire_cursor cursor;
        wire_cursor_init(&cursor, &trace->plan, &trace->launch, random_batch(trace));
        for (const struct record *record; (record = wire_cursor_next(&cursor)); line.size = 0) {
            ndjson_append_record(&encoder, record, &line);
            struct record parsed = parse_record(buffer_string(&line));
            assert_memory_equal(&parsed, record, offsetof(struct record, registers));
            if (record->type != MODE_TMA)
                check_line(&parsed, line.data);
        }
        free(trace);
    }
    buffer_free(&line);
}

/* Only CUTracer writes `tma_param_size`, and only readers add `sass`. */
static void assert_fields_are_the_tables(struct fields fields, enum mode mode)
{
    const struct line_type *type = line_types;
    while (strcmp(type->name, mode_names[mode]) != 0)
        type++;
    size_t count = 0;
    for (const struct member *member = type->members; member->rule; member++) {
        bool is_written =
            !span_is(member->name, "sass") && !span_is(member->name, "tma_param_size");
        assert_int_equal(fields_find(fields, member->name).text != NULL, is_written);
        count += is_written;
    }
    assert_int_equal(fields.count, count);
}

static void the_encoder_writes_the_fields_of_the_table(void **state)
{
    (void)state;
    for (enum mode mode = 0; mode < MODE_COUNT; mode++) {
        if (mode_payloads[mode] == PAYLOAD_NO_RECORD)
            continue;

        /* Neighbouring bytes differ, so that a row with the wrong member shows. */
        struct record record;
        for (size_t i = 0; i < sizeof record; i++)
            ((uint8_t *)&record)[i] = (uint8_t)(i % 251 + 1);
        record.type = mode;
        if (mode_payloads[mode] == PAYLOAD_REGISTERS) {
            record.registers.count = record.registers.uniform_count = 2;
        } else if (mode == MODE_TMA) {
            record.tma = (struct record_tma){.descriptor_address = 0x7f00};
        } else if (mode != MODE_TIME) {
            record.memory.attribution = CLUSTER_SUPPORTED;
            record.memory.after = record.memory.is_load = true;
            record.memory.access_size = 8;
        }

        struct buffer line = {0};
        struct field items[SCAN_MAX_FIELDS];
        struct scanned_line scanned;
        ndjson_append_record(&(struct ndjson_encoder){0}, &record, &line);
        assert_true(scan_pad(&line));
        scan_line(line.data, items, &scanned);
        struct fields fields = {items, scanned.field_count};
        assert_fields_are_the_tables(fields, mode);

        struct record decoded;
        struct error err;
        assert_true(decode_record(fields, &decoded, &err));
        check_line(&decoded, buffer_string(&line));
        buffer_free(&line);
    }
}

/* The sanitizers see if the room reserved is too small. */
static void the_longest_records_fit(void **state)
{
    (void)state;
    struct record record;
    memset(&record, 0xff, sizeof record);
    record.type = MODE_REG;
    record.registers.count = record.registers.uniform_count = RECORD_MAX_REGISTERS;
    struct buffer line = {0};
    struct buffer block = {0};
    ndjson_append_record(&(struct ndjson_encoder){0}, &record, &line);
    text_append_record(&record, NULL, &block);
    struct record parsed = parse_record(buffer_string(&line));
    assert_memory_equal(&parsed.registers.values, &record.registers.values,
                        sizeof record.registers.values);
    assert_non_null(strstr(buffer_string(&block), "UR15: 0xffffffff \n\n"));
    buffer_free(&line);
    buffer_free(&block);
}

static void attribution_can_be_unavailable(void **state)
{
    (void)state;
    struct record record = {.type = MODE_MEM_ADDR, .memory.attribution = CLUSTER_UNAVAILABLE};
    struct buffer line = {0};
    ndjson_append_record(&(struct ndjson_encoder){0}, &record, &line);
    assert_non_null(
        strstr(buffer_string(&line), "],\"cluster_attribution\":\"unavailable\",\"cta"));
    assert_null(strstr(line.data, "rank"));
    buffer_free(&line);
}

static void text_matches_the_reference(void **state)
{
    (void)state;
    struct buffer wanted = {0};
    struct buffer got = {0};
    struct error err;
    assert_true(file_read(TEST_DATA "/formats/reference_block.log", 1 << 20, &wanted, &err));
    struct record record = {
        .type = MODE_REG,
        .context = UINT64_C(0x55860ad44c80),
        .registers = {.count = 3, .uniform_count = 1},
    };
    for (uint32_t lane = 0; lane < WARP_LANES; lane++) {
        record.registers.values[0][lane] = record.registers.values[1][lane] = 64;
        record.registers.values[2][lane] = lane;
    }
    text_append_record(&record, "IMAD R9, R9, UR4, R0 ;", &got);
    assert_string_equal(buffer_string(&got), buffer_string(&wanted));
    buffer_free(&wanted);
    buffer_free(&got);
}

static void text_shows_an_active_lane_at_address_zero(void **state)
{
    (void)state;
    struct record record = {.type = MODE_MEM_ADDR, .active_mask = 1, .memory.addresses = {0, 4}};
    struct buffer got = {0};
    text_append_record(&record, "LDS R0, [RZ] ;", &got);
    assert_non_null(strstr(buffer_string(&got), "  * T00: 0x0000000000000000 \n\n"));
    record.active_mask = 0;
    text_append_record(&record, "LDS R0, [RZ] ;", &got);
    assert_non_null(strstr(buffer_string(&got), "  * T01: 0x0000000000000004 \n\n"));
    buffer_free(&got);
}

static void instructions_are_listed_once_in_byte_order(void **state)
{
    (void)state;
    struct random_trace *trace = random_trace_new(1);
    for (size_t id = 0; id < RANDOM_UNTRACED; id++)
        trace->instructions[id].sass = "NOP;";
    for (size_t count = 0; count <= RANDOM_INSTRUCTIONS; count++) {
        struct buffer text = {0};
        trace->kernel.instruction_count = count;
        ndjson_append_metadata(&trace->launch, &text);
        json_object *line = json_tokener_parse(buffer_string(&text));
        json_object *instructions = field(line, "instructions");
        assert_int_equal(json_object_object_length(instructions), count);
        const char *previous = "";
        struct json_object_iter entry;
        json_object_object_foreachC(instructions, entry)
        {
            assert_true(strcmp(previous, entry.key) < 0);
            previous = entry.key;
        }
        json_object_put(line);
        buffer_free(&text);
    }
    free(trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_match_printf),
        cmocka_unit_test(reference_lines_come_out_the_same),
        cmocka_unit_test(random_records_survive_json_c),
        cmocka_unit_test(the_encoder_writes_the_fields_of_the_table),
        cmocka_unit_test(the_longest_records_fit),
        cmocka_unit_test(attribution_can_be_unavailable),
        cmocka_unit_test(text_matches_the_reference),
        cmocka_unit_test(text_shows_an_active_lane_at_address_zero),
        cmocka_unit_test(instructions_are_listed_once_in_byte_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
