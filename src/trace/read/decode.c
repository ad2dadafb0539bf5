#include "trace/read/decode.h"

#include "base/util.h"
#include "trace/names.h"
#include "trace/reader.h"
#include "trace/record_fields.h"

#include <stdlib.h>

/* The first fault sticks, and is checked once. */
struct decoder {
    struct fields fields;
    const char *bad_field;
};

static void expect(struct decoder *decoder, bool holds, const char *name)
{
    if (!holds && !decoder->bad_field)
        decoder->bad_field = name;
}

static inline uint64_t get_number(struct decoder *decoder, const char *name, uint64_t max)
{
    struct span value = fields_get(decoder->fields, name);
    uint64_t number = 0;
    expect(decoder,
           !value.text || value_unsigned(value, max, &number) || value_hex(value, max, &number),
           name);
    return number;
}

static inline uint32_t get_u32(struct decoder *decoder, const char *name)
{
    return (uint32_t)get_number(decoder, name, UINT32_MAX);
}

/* Expands a row of record_fields.h, in a function that has a `decoder` and a `record`. */
#define DECODE_NUMBER(name, presence, rule, place)                                                 \
    record->place = get_number(decoder, name, UINT64_MAX >> (64 - 8 * sizeof record->place));

/* Returns how many there are, or -1. */
static int read_words(struct span value, uint32_t *words, int room)
{
    uint64_t wide[WARP_LANES];
    int count = value.text ? value_unsigned_array(value, UINT32_MAX, wide, room) : 0;
    for (int i = 0; i < count; i++)
        words[i] = (uint32_t)wide[i];
    return count;
}

static int read_register_numbers(struct span value, uint8_t numbers[RECORD_MAX_REGISTERS])
{
    uint64_t wide[RECORD_MAX_REGISTERS];
    int count = value.text ? value_unsigned_array(value, UINT8_MAX, wide, COUNT_OF(wide)) : 0;
    for (int i = 0; i < RECORD_MAX_REGISTERS; i++)
        numbers[i] = i < count ? (uint8_t)wide[i] : 0;
    return count;
}

static inline void get_words(struct decoder *decoder, const char *name, uint32_t *words, int count)
{
    struct span value = fields_get(decoder->fields, name);
    memset(words, 0, (size_t)count * sizeof *words);
    expect(decoder, !value.text || read_words(value, words, count) == count, name);
}

/* The inside of an array or an object, to be walked. */
static inline struct span get_inside(struct decoder *decoder, const char *name, char opening)
{
    struct span value = fields_get(decoder->fields, name);
    expect(decoder, !value.text || value_opens_with(value, opening), name);
    return value_opens_with(value, opening) ? value_inside(value) : (struct span){0};
}

static void decode_registers(struct decoder *decoder, struct record_registers *registers)
{
    struct span rows = get_inside(decoder, "regs", '[');
    struct span row;
    for (registers->count = 0;
         registers->count < RECORD_MAX_REGISTERS && value_next_item(&rows, &row);) {
        uint32_t *lanes = registers->values[registers->count++];
        expect(decoder, read_words(row, lanes, WARP_LANES) == WARP_LANES, "regs");
    }
    expect(decoder, rows.size == 0, "regs");

    struct fields fields = decoder->fields;
    int count =
        read_words(fields_get(fields, "uregs"), registers->uniform_values, RECORD_MAX_REGISTERS);
    expect(decoder, count >= 0, "uregs");
    registers->uniform_count = (uint8_t)count;

    count = read_register_numbers(fields_get(fields, "regs_indices"), registers->numbers);
    expect(decoder, count >= 0, "regs_indices");
    count = read_register_numbers(fields_get(fields, "uregs_indices"), registers->uniform_numbers);
    expect(decoder, count >= 0, "uregs_indices");
}

static void decode_addresses(struct decoder *decoder, struct record_memory *memory)
{
    *memory = (struct record_memory){
        .after = value_is_string(fields_get(decoder->fields, "ipoint"), "A"),
    };
    struct span addresses = fields_get(decoder->fields, "addrs");
    int count = value_unsigned_array(addresses, UINT64_MAX, memory->addresses, WARP_LANES);
    expect(decoder, count == WARP_LANES, "addrs");
}

static void decode_attribution(struct decoder *decoder, struct record *record)
{
    struct record_memory *memory = &record->memory;
    ADDRESS_FIELDS(DECODE_NUMBER, SKIP_FIELD)
    struct span attribution = fields_get(decoder->fields, "cluster_attribution");
    memory->attribution = CLUSTER_SUPPORTED + value_choice(attribution, cluster_attribution_names);
    get_words(decoder, "target_cluster_ranks", memory->target_ranks, WARP_LANES);
}

static void decode_values(struct decoder *decoder, struct record *record)
{
    struct record_memory *memory = &record->memory;
    VALUE_FIELDS(DECODE_NUMBER, SKIP_FIELD)
    expect(decoder, memory->access_size <= sizeof memory->values[0], "access_size");
    memory->is_load = span_is(fields_get(decoder->fields, "is_load"), "true");

    struct span rows = get_inside(decoder, "values", '[');
    struct span row;
    int lane = 0;
    for (; lane < WARP_LANES && value_next_item(&rows, &row); lane++) {
        int count = read_words(row, memory->values[lane], RECORD_MAX_VALUE_WORDS);
        expect(decoder, count >= 0, "values");
    }
    expect(decoder, lane == WARP_LANES && rows.size == 0, "values");
}

static struct span member(struct span object, const char *name)
{
    return value_member(object, span_of(name));
}

static uint32_t member_u32(struct span object, const char *name)
{
    uint64_t number = 0;
    return value_unsigned(member(object, name), UINT32_MAX, &number) ? (uint32_t)number : 0;
}

void decode_transfer(struct span info, struct record_tma *tma)
{
    struct span tensor = member(info, "tensor");
    tma->is_load = value_is_string(member(info, "src_memspace"), "GLOBAL");
    tma->is_im2col = value_is_string(member(tensor, "mode"), "IM2COL");
    tma->is_multicast = span_is(member(info, "is_multicast"), "true");
    tma->multicast_mask = (uint16_t)member_u32(info, "multicast_cta_mask");

    struct span shared_side = member(info, tma->is_load ? "dst" : "src");
    tma->shared_address = member_u32(shared_side, "data_address");
    tma->barrier_address = member_u32(shared_side, "mbar_address");

    struct span coordinates = member(tensor, "coords");
    struct span rest = value_opens_with(coordinates, '[') ? value_inside(coordinates) : span_of("");
    struct span item;
    for (tma->rank = 0; tma->rank < TMA_MAX_RANK && value_next_item(&rest, &item); tma->rank++)
        tma->coordinates[tma->rank] = (int32_t)strtol(item.text, NULL, 10);
}

static void decode_tma(struct decoder *decoder, struct record *record)
{
    struct record_tma *tma = &record->tma;
    *tma = (struct record_tma){0};
    TMA_FIELDS(DECODE_NUMBER, SKIP_FIELD)
    struct span words = get_inside(decoder, "desc_raw", '[');
    struct span word;
    for (size_t i = 0; i < TMA_DESCRIPTOR_WORDS && value_next_item(&words, &word); i++) {
        expect(decoder,
               value_hex(word, UINT64_MAX, &tma->descriptor[i]) ||
                   value_unsigned(word, UINT64_MAX, &tma->descriptor[i]),
               "desc_raw");
    }
    decode_transfer(fields_get(decoder->fields, "tma_transfer_info"), tma);
}

static void decode_time(struct decoder *decoder, struct record *record)
{
    static const char *const required[] = {"gpu_ns", "gpu_cycles", "sm", "guard_mask"};
    for (size_t i = 0; i < COUNT_OF(required); i++)
        expect(decoder, fields_get(decoder->fields, required[i]).text, required[i]);
    TIME_FIELDS(DECODE_NUMBER, SKIP_FIELD)
}

static bool finish(const struct decoder *decoder, struct error *err)
{
    if (!decoder->bad_field)
        return true;
    bool is_present = fields_get(decoder->fields, decoder->bad_field).text;
    return fail(err, "the field '%s' is %s", decoder->bad_field,
                is_present ? "malformed" : "missing");
}

bool decode_record(struct fields fields, struct record *record, struct error *err)
{
    struct span type = fields_get(fields, "type");
    int mode = value_choice(type, mode_names);
    if (value_is_string(type, OLD_ADDRESS_TYPE))
        mode = MODE_MEM_ADDR;
    enum payload payload = mode < 0 ? PAYLOAD_NO_RECORD : mode_payloads[mode];
    if (type.text && payload == PAYLOAD_NO_RECORD)
        return fail(err, "unknown record type %.*s", SPAN_ARGS(type));

    struct decoder *decoder = &(struct decoder){.fields = fields};
    expect(decoder, type.text, "type");
    expect(decoder, fields_get(fields, "warp").text, "warp");
    record->type = (enum mode)mode;
    COMMON_FIELDS(DECODE_NUMBER, SKIP_FIELD)
    get_words(decoder, "cta", record->cta, COUNT_OF(record->cta));

    if (payload == PAYLOAD_REGISTERS)
        decode_registers(decoder, &record->registers);
    if (payload == PAYLOAD_ADDRESSES || payload == PAYLOAD_VALUES)
        decode_addresses(decoder, &record->memory);
    if (payload == PAYLOAD_ADDRESSES)
        decode_attribution(decoder, record);
    if (payload == PAYLOAD_VALUES)
        decode_values(decoder, record);
    if (payload == PAYLOAD_TMA)
        decode_tma(decoder, record);
    if (payload == PAYLOAD_TIME)
        decode_time(decoder, record);
    return finish(decoder, err);
}

static const char *keep_text(struct metadata *metadata, struct span value)
{
    const char *text = metadata->strings.data + metadata->strings.size;
    size_t at = metadata->strings.size;
    if (value_opens_with(value, '"'))
        value_append_text(value, &metadata->strings);
    /* Reports show these within their lines, and must not gain lines by them. */
    for (; at < metadata->strings.size; at++) {
        if (metadata->strings.data[at] == '\n')
            metadata->strings.data[at] = ' ';
    }
    buffer_putc(&metadata->strings, '\0');
    return text;
}

static struct span keep_json(struct metadata *metadata, struct span value)
{
    const char *text = metadata->strings.data + metadata->strings.size;
    buffer_append(&metadata->strings, value.text, value.size);
    return (struct span){text, value.size};
}

static uint32_t get_members(struct decoder *decoder, const char *name, const char *const *names)
{
    struct span list = fields_get(decoder->fields, name);
    struct span rest = value_opens_with(list, '[') ? value_inside(list) : span_of("");
    uint32_t members = 0;
    for (struct span item; value_next_item(&rest, &item);) {
        int choice = value_choice(item, names);
        members |= choice >= 0 ? BIT(choice) : 0;
    }
    return members;
}

static void decode_instruction(struct metadata *metadata, size_t id, struct span value)
{
    struct trace_instruction *instruction = &metadata->instructions[id];
    struct span sass = member(value, "sass");
    if (!value_opens_with(sass, '"'))
        return;
    instruction->sass = keep_text(metadata, sass);
    metadata->sass_values[id] = keep_json(metadata, sass);

    int count = read_register_numbers(member(value, "regs"), instruction->registers);
    instruction->register_count = count > 0 ? (uint8_t)count : 0;
    count = read_register_numbers(member(value, "uregs"), instruction->uniforms);
    instruction->uniform_count = count > 0 ? (uint8_t)count : 0;

    struct span binary = member(value, "binary");
    for (size_t i = 0; binary.size == 2 * INSTRUCTION_BYTES + 2 && i < INSTRUCTION_BYTES; i++) {
        uint64_t byte = 0;
        span_number((struct span){binary.text + 1 + 2 * i, 2}, 16, &byte);
        instruction->binary[i] = (uint8_t)byte;
    }
}

static bool decode_instructions(struct decoder *decoder, struct metadata *metadata,
                                struct error *err)
{
    struct span all = get_inside(decoder, "instructions", '{');
    struct field field;
    uint64_t id = 0;
    size_t count = 0;
    for (struct span rest = all; value_next_field(&rest, &field);) {
        if (!value_unsigned(field.name, TRACE_MAX_INSTRUCTIONS - 1, &id))
            return fail(err, "'%.*s' in 'instructions' is not a number below %d",
                        SPAN_ARGS(field.name), TRACE_MAX_INSTRUCTIONS);
        count = max_u64(count, id + 1);
    }

    metadata->instructions = calloc(count + 1, sizeof *metadata->instructions);
    metadata->sass_values = calloc(count + 1, sizeof *metadata->sass_values);
    if (!metadata->instructions || !metadata->sass_values)
        return fail_memory(err);
    metadata->kernel.instructions = metadata->instructions;
    metadata->kernel.instruction_count = count;
    while (value_next_field(&all, &field) && span_number(field.name, 10, &id))
        decode_instruction(metadata, id, field.value);
    return true;
}

static void decode_kernel(struct decoder *decoder, struct metadata *metadata)
{
    struct fields fields = decoder->fields;
    struct trace_kernel *kernel = &metadata->kernel;
    kernel->mangled_name = keep_text(metadata, fields_get(fields, "mangled_name"));
    kernel->unmangled_name = keep_text(metadata, fields_get(fields, "unmangled_name"));
    kernel->checksum =
        strtoull(keep_text(metadata, fields_get(fields, "kernel_checksum")), NULL, 16);
    kernel->address = get_number(decoder, "func_addr", UINT64_MAX);
    kernel->registers = get_u32(decoder, "nregs");
    kernel->shared_static = get_u32(decoder, "shmem_static");
    kernel->sm_family = get_u32(decoder, "sm_family");
    kernel->modes = get_members(decoder, "instrument_modes", mode_names);
    kernel->categories = get_members(decoder, "instr_categories", category_names);
    if (value_opens_with(fields_get(fields, "cubin_path"), '"'))
        kernel->cubin_path = keep_text(metadata, fields_get(fields, "cubin_path"));
}

static void decode_launch(struct decoder *decoder, struct metadata *metadata)
{
    struct fields fields = decoder->fields;
    struct trace_launch *launch = &metadata->launch;
    *launch = (struct trace_launch){.kernel = &metadata->kernel, .cluster = {1, 1, 1}};
    get_words(decoder, "grid", launch->grid, COUNT_OF(launch->grid));
    get_words(decoder, "block", launch->block, COUNT_OF(launch->block));
    if (fields_get(fields, "cluster_dim").text)
        get_words(decoder, "cluster_dim", launch->cluster, COUNT_OF(launch->cluster));
    int source = value_choice(fields_get(fields, "cluster_dim_source"), cluster_source_names);
    launch->cluster_source = source < 0 ? CLUSTER_SOURCE_UNKNOWN : (enum cluster_source)source;
    launch->shared_dynamic = get_u32(decoder, "shmem_dynamic");

    struct span frames = get_inside(decoder, "cpu_callstack", '[');
    for (struct span item; value_next_item(&frames, &item);) {
        const char *frame = keep_text(metadata, item);
        array_push(&metadata->frames, frame);
    }
    launch->callstack = (struct trace_callstack){
        .frames = metadata->frames.items,
        .count = metadata->frames.count,
        .source = keep_text(metadata, fields_get(fields, "cpu_callstack_source")),
    };
}

bool decode_metadata(struct fields fields, struct metadata *metadata, struct error *err)
{
    /* Room for every value twice, and for the empty strings that stand in for absent ones. */
    size_t room = 64;
    for (size_t i = 0; i < fields.count; i++)
        room += 2 * fields.items[i].value.size;
    if (!buffer_reserve(&metadata->strings, room))
        return fail_memory(err);

    struct decoder decoder = {.fields = fields};
    decode_kernel(&decoder, metadata);
    decode_launch(&decoder, metadata);
    if (metadata->frames.failed)
        return fail_memory(err);
    return decode_instructions(&decoder, metadata, err) && finish(&decoder, err);
}

void metadata_free(struct metadata *metadata)
{
    free(metadata->instructions);
    free(metadata->sass_values);
    buffer_free(&metadata->strings);
    array_free(&metadata->frames);
    *metadata = (struct metadata){0};
}
