/* Measures the trace encoders on one core, with the records of a float vector add.
 *
 * usage: bench_encode [SECONDS_PER_ROW [FORMAT]]
 * Time is CPU time, from a batch of wire events to the bytes of the file, without the write. */
#include "base/util.h"
#include "trace/writer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    BATCH_BYTES = 256 << 10,
    BATCHES = 8,
    MAX_OPERANDS = 4,
    MAX_VALUES = 256,
};

/* What a register holds. */
enum content {
    NOTHING,
    SAME,    /* in all warps */
    BLOCK,   /* the CTA's number, in a uniform register */
    THREAD,  /* the thread's number in its CTA */
    ELEMENT, /* its number in the grid */
    ADDRESS, /* the low half of the element's */
    HIGH,    /* and the high half */
    LEFT,    /* random floats */
    RIGHT,
    SUM,
};

struct instruction {
    const char *sass;
    enum content registers[MAX_OPERANDS]; /* before it runs */
    enum content data;                    /* loaded or stored */
};

static const struct instruction program[] = {
    {"LDC R1, c[0x0][0x28] ;", {SAME}, NOTHING},
    {"S2R R0, SR_TID.X ;", {SAME}, NOTHING},
    {"S2UR UR4, SR_CTAID.X ;", {BLOCK}, NOTHING},
    {"LDC R9, c[0x0][RZ] ;", {SAME}, NOTHING},
    {"IMAD R9, R9, UR4, R0 ;", {SAME, SAME, THREAD, BLOCK}, NOTHING},
    {"ULDC UR4, c[0x0][0x228] ;", {BLOCK}, NOTHING},
    {"ISETP.GE.AND P0, PT, R9, UR4, PT ;", {ELEMENT, BLOCK}, NOTHING},
    {"LDC.64 R2, c[0x0][0x210] ;", {SAME, SAME}, NOTHING},
    {"ULDC.64 UR4, c[0x0][0x208] ;", {BLOCK, BLOCK}, NOTHING},
    {"LDC.64 R4, c[0x0][0x218] ;", {SAME, SAME}, NOTHING},
    {"LDC.64 R6, c[0x0][0x220] ;", {SAME, SAME}, NOTHING},
    {"IMAD.WIDE R2, R9, 0x4, R2 ;", {SAME, ELEMENT, SAME}, NOTHING},
    {"LDG.E R3, desc[UR4][R2.64] ;", {HIGH, ADDRESS, BLOCK, BLOCK}, LEFT},
    {"IMAD.WIDE R4, R9, 0x4, R4 ;", {SAME, ELEMENT, SAME}, NOTHING},
    {"LDG.E R4, desc[UR4][R4.64] ;", {ADDRESS, ADDRESS, BLOCK, BLOCK}, RIGHT},
    {"IMAD.WIDE R6, R9, 0x4, R6 ;", {SAME, ELEMENT, SAME}, NOTHING},
    {"FADD R9, R4, R3 ;", {ELEMENT, RIGHT, LEFT}, NOTHING},
    {"STG.E desc[UR4][R6.64], R9 ;", {ADDRESS, SUM, BLOCK, BLOCK}, SUM},
    {"EXIT ;", {NOTHING}, NOTHING},
};

struct workload {
    struct trace_instruction instructions[COUNT_OF(program)];
    struct trace_kernel kernel;
    struct trace_launch launch;
    struct wire_site site;
    struct wire_step steps[COUNT_OF(program)];
    struct wire_value values[MAX_VALUES];
    enum content contents[MAX_VALUES];
    struct wire_plan plan;
    struct buffer words[BATCHES];
    struct wire_batch batches[BATCHES];
};

static float random_float(uint32_t key)
{
    uint64_t mixed = key * UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0xbf58476d1ce4e5b9);
    return (float)(mixed >> 40) / (1 << 24);
}

static uint32_t content_of(enum content content, uint32_t element)
{
    float left = random_float(2 * element);
    float right = random_float(2 * element + 1);
    union {
        float number;
        uint32_t bits;
    } data = {content == LEFT ? left : content == RIGHT ? right : left + right};
    const uint32_t words[] = {
        [SAME] = 0x3c000000,
        [BLOCK] = element / 256,
        [THREAD] = element % 256,
        [ELEMENT] = element,
        [ADDRESS] = 0x3c000000 + 4 * element,
        [HIGH] = 0x7f5c,
    };
    return content < LEFT ? words[content] : data.bits;
}

static void add_value(struct workload *work, struct wire_step *step, enum content content)
{
    uint8_t source = content == NOTHING ? WIRE_ZERO : content == BLOCK ? WIRE_UNIFORM : WIRE_LANES;
    work->contents[work->plan.value_count] = content;
    work->values[work->plan.value_count++] =
        (struct wire_value){content ? work->site.event_words : 0, source, step->value_count++};
    work->site.event_words += source == WIRE_LANES ? WARP_LANES : source == WIRE_UNIFORM;
    step->uniform_count += source == WIRE_UNIFORM;
}

static void add_step(struct workload *work, enum mode mode, uint32_t id)
{
    const struct instruction *instruction = &program[id];
    if (mode == MODE_MEM_VALUE && !instruction->data)
        return;
    struct wire_step *step = &work->steps[work->plan.step_count++];
    *step = (struct wire_step){
        .opcode_id = id,
        .pc = id * INSTRUCTION_BYTES,
        .first_value = work->plan.value_count,
        .type = mode,
        .mask_word = 1,
        .flags = WIRE_WIDE_ADDRESS,
        .address_scale = 1,
        .access_size = 4,
    };
    for (size_t i = 0; mode == MODE_REG && i < MAX_OPERANDS && instruction->registers[i]; i++)
        add_value(work, step, instruction->registers[i]);
    const enum content access[] = {ADDRESS, HIGH, NOTHING, NOTHING, instruction->data};
    for (size_t i = 0; mode == MODE_MEM_VALUE && i < COUNT_OF(access); i++)
        add_value(work, step, access[i]);
}

static void add_warp(const struct workload *work, uint32_t warp, struct buffer *words)
{
    uint32_t start[] = {warp, work->site.event_words, 1, UINT32_MAX};
    buffer_append(words, start, sizeof start);
    for (size_t i = 0; i < work->plan.value_count; i++) {
        uint8_t source = work->values[i].source;
        uint32_t lanes = source == WIRE_LANES ? WARP_LANES : source == WIRE_UNIFORM;
        for (uint32_t lane = 0; lane < lanes; lane++) {
            uint32_t word = content_of(work->contents[i], warp * WARP_LANES + lane);
            buffer_append(words, &word, sizeof word);
        }
    }
}

static void prepare(struct workload *work, enum mode mode)
{
    *work = (struct workload){
        .kernel = {"add", "add", .instructions = work->instructions,
                   .instruction_count = COUNT_OF(program)},
        .launch = {&work->kernel, 0x5594816fac80, .grid = {1 << 20, 1, 1}, .block = {256, 1, 1}},
        .site.event_words = 2,
        .plan = {&work->site, work->steps, work->values, .site_count = 1},
    };
    for (uint32_t id = 0; id < COUNT_OF(program); id++) {
        work->instructions[id].sass = program[id].sass;
        add_step(work, mode, id);
    }
    work->site.step_count = work->plan.step_count;

    /* With nothing but masks, that many bytes would stand for far more records than a batch has. */
    uint32_t warps = min_u64(BATCH_BYTES / (4 * work->site.event_words), 256);
    for (uint32_t i = 0; i < BATCHES; i++) {
        uint32_t first_warp = 10000 + i * warps;
        for (uint32_t warp = first_warp; warp < first_warp + warps; warp++)
            add_warp(work, warp, &work->words[i]);
        work->batches[i] = (struct wire_batch){
            .words = (const uint32_t *)work->words[i].data,
            .word_count = work->words[i].size / 4,
            .first_index = (uint64_t)first_warp * work->plan.step_count,
            .record_count = (uint64_t)warps * work->plan.step_count,
            .timestamp = UINT64_C(1798200068499932657) + i,
        };
    }
}

static double cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static bool measure(const struct workload *work, enum trace_format format, double seconds,
                    struct error *err)
{
    struct trace_writer_options options = {.format = format, .zstd_level = 9};
    struct trace_writer *writer =
        trace_writer_open("/dev/null", &options, &work->launch, &work->plan, err);
    if (!writer)
        return false;
    struct trace_piece *piece = trace_piece_new();
    uint64_t metadata_size = trace_writer_size(writer);
    double start = cpu_seconds();
    bool ok = true;
    while (ok && cpu_seconds() - start < seconds) {
        for (size_t i = 0; ok && i < BATCHES; i++)
            ok = trace_writer_encode(writer, &work->batches[i], piece, err) &&
                 trace_writer_append(writer, piece, err) == APPEND_DONE;
    }
    double records = (double)trace_writer_records(writer);
    printf("%-16s %-7s %12.2f %14.2f\n", mode_names[work->steps[0].type],
           trace_format_names[format], records / (cpu_seconds() - start) / 1e6,
           (double)(trace_writer_size(writer) - metadata_size) / records);
    trace_piece_free(piece);
    return trace_writer_close(writer, NULL, err) && ok;
}

int main(int argc, char **argv)
{
    static const enum mode modes[] = {MODE_OPCODE, MODE_REG, MODE_MEM_VALUE};
    static const enum trace_format formats[] = {FORMAT_NDJSON, FORMAT_TEXT, FORMAT_ZSTD,
                                                FORMAT_NATIVE};
    static struct workload work;
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
    printf("%-16s %-7s %12s %14s\n", "mode", "format", "M records/s", "bytes a record");
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        prepare(&work, modes[i]);
        for (size_t j = 0; j < COUNT_OF(formats); j++) {
            struct error err;
            bool wanted = argc < 3 || strcmp(argv[2], trace_format_names[formats[j]]) == 0;
            if (wanted && !measure(&work, formats[j], seconds, &err)) {
                fprintf(stderr, "%s\n", err.message);
                return 1;
            }
        }
        for (size_t j = 0; j < BATCHES; j++)
            buffer_free(&work.words[j]);
    }
    return 0;
}
