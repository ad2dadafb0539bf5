/* Prints a register trace of a vector add, as the tracer would write it, for bench/read.py.
 *
 *   bench_register_trace MEGABYTES */
#include "base/file.h"
#include "base/util.h"
#include "trace/ndjson_encoder.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    WARPS_PER_CTA = 8,
    RESIDENT_WARPS = 64, /* so many take turns, an instruction each */
    ABOUT_BYTES_PER_WARP = 11800,
};

/* What a register holds when it is recorded. */
enum content {
    END,
    ZEROS,
    STACK,
    CTA,
    LANE,
    INDEX,
    BASE,
    ADDRESS,
    FLOAT,
};

static const struct {
    const char *sass;
    enum content registers[4];
    uint8_t uniform_count;
} program[] = {
    {"LDC R1, c[0x0][0x28] ;", {ZEROS}, 0},
    {"S2R R0, SR_TID.X ;", {ZEROS}, 0},
    {"S2UR UR4, SR_CTAID.X ;", {END}, 1},
    {"LDC R9, c[0x0][RZ] ;", {STACK, ZEROS}, 0},
    {"IMAD R9, R9, UR4, R0 ;", {CTA, CTA, LANE}, 1},
    {"ULDC UR4, c[0x0][0x228] ;", {END}, 1},
    {"ISETP.GE.AND P0, PT, R9, UR4, PT ;", {INDEX}, 1},
    {"LDC.64 R2, c[0x0][0x210] ;", {ZEROS, ZEROS}, 0},
    {"ULDC.64 UR4, c[0x0][0x208] ;", {END}, 2},
    {"LDC.64 R4, c[0x0][0x218] ;", {ZEROS, ZEROS}, 0},
    {"LDC.64 R6, c[0x0][0x220] ;", {ZEROS, ZEROS}, 0},
    {"IMAD.WIDE R2, R9, 0x4, R2 ;", {BASE, INDEX, BASE}, 0},
    {"LDG.E R3, desc[UR4][R2.64] ;", {CTA, ADDRESS}, 2},
    {"IMAD.WIDE R4, R9, 0x4, R4 ;", {BASE, INDEX, BASE}, 0},
    {"LDG.E R4, desc[UR4][R4.64] ;", {ADDRESS, ADDRESS}, 2},
    {"IMAD.WIDE R6, R9, 0x4, R6 ;", {BASE, INDEX, BASE}, 0},
    {"FADD R9, R4, R3 ;", {INDEX, FLOAT, FLOAT}, 0},
    {"STG.E desc[UR4][R6.64], R9 ;", {ADDRESS, FLOAT}, 2},
    {"EXIT ;", {END}, 0},
};

static uint32_t value_of(enum content content, uint32_t warp, uint32_t lane)
{
    const uint32_t base = 0x7c200000;
    uint32_t index = warp * WARP_LANES + lane;
    uint32_t values[] = {
        [STACK] = 0xfffdc0,
        [CTA] = warp / WARPS_PER_CTA,
        [LANE] = index % (WARPS_PER_CTA * WARP_LANES),
        [INDEX] = index,
        [BASE] = base,
        [ADDRESS] = base + 4 * index,
        [FLOAT] = 0x3f000000 + index * 2654435761U / 512,
    };
    return values[content];
}

static void fill_record(struct record *record, uint32_t warp, uint32_t id)
{
    struct record_registers *registers = &record->registers;
    record->warp = warp;
    record->cta[0] = warp / WARPS_PER_CTA;
    record->opcode_id = id;
    record->pc = id * INSTRUCTION_BYTES;
    record->timestamp += 3571;
    registers->uniform_count = program[id].uniform_count;
    registers->uniform_values[0] = record->cta[0];
    for (registers->count = 0; program[id].registers[registers->count] != END; registers->count++) {
        enum content content = program[id].registers[registers->count];
        registers->numbers[registers->count] = (uint8_t)content;
        for (uint32_t lane = 0; lane < WARP_LANES; lane++)
            registers->values[registers->count][lane] = value_of(content, warp, lane);
    }
}

static void append_metadata(uint32_t warp_count, struct buffer *out)
{
    struct trace_instruction instructions[COUNT_OF(program)] = {0};
    for (size_t id = 0; id < COUNT_OF(program); id++)
        instructions[id].sass = program[id].sass;
    struct trace_kernel kernel = {
        .mangled_name = "add",
        .unmangled_name = "add",
        .modes = BIT(MODE_REG),
        .instructions = instructions,
        .instruction_count = COUNT_OF(program),
    };
    struct trace_launch launch = {
        .kernel = &kernel,
        .grid = {warp_count / WARPS_PER_CTA, 1, 1},
        .block = {WARPS_PER_CTA * WARP_LANES, 1, 1},
        .cluster = {1, 1, 1},
    };
    ndjson_append_metadata(&launch, out);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: bench_register_trace MEGABYTES\n", stderr);
        return 2;
    }
    uint64_t bytes = strtoull(argv[1], NULL, 10) * 1000000;
    uint32_t warp_count = (uint32_t)round_up(bytes / ABOUT_BYTES_PER_WARP, RESIDENT_WARPS);
    struct buffer out = {0};
    append_metadata(warp_count, &out);

    struct ndjson_encoder encoder = {0};
    struct record record = {
        .type = MODE_REG,
        .active_mask = UINT32_MAX,
        .context = UINT64_C(0x56162c05dc80),
        .timestamp = UINT64_C(1798200069738143813),
        .registers.uniform_numbers = {4, 5},
    };
    bool ok = true;
    for (uint32_t first = 0; ok && first < warp_count; first += RESIDENT_WARPS) {
        for (uint32_t turn = 0; turn < COUNT_OF(program) * RESIDENT_WARPS; turn++) {
            fill_record(&record, first + turn % RESIDENT_WARPS, turn / RESIDENT_WARPS);
            ndjson_append_record(&encoder, &record, &out);
            record.trace_index++;
        }
        ok = !out.failed && file_write_all(STDOUT_FILENO, out.data, out.size);
        out.size = 0;
    }
    buffer_free(&out);
    return !ok;
}
