/* usage: sass_facts CODE [SM]
   Prints what the decoder says of each instruction in a file of raw code, as JSON lines.
   The code is Hopper's unless SM says otherwise. */
#include "base/file.h"
#include "sass/arithmetic.h"
#include "sass/atomic.h"
#include "sass/modifiers.h"
#include "sass/ordering.h"
#include "sass/print.h"
#include "sass/sync.h"
#include "sass/tma.h"
#include "sass/traced_registers.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void put_register(struct buffer *json, const char *key, sass_reg reg)
{
    buffer_printf(json, "\"%s\":\"", key);
    sass_print_register(reg, json);
    buffer_puts(json, "\",");
}

static void put_number(struct buffer *json, const char *key, int64_t number)
{
    buffer_printf(json, "\"%s\":%" PRId64 ",", key, number);
}

/* Every item ends in a comma, which the last must give up. */
static void close_with(struct buffer *json, const char *ending)
{
    if (!json->failed && json->data[json->size - 1] == ',')
        json->size--;
    buffer_puts(json, ending);
}

static void put_set(struct buffer *json, const char *key, const struct regset *set)
{
    buffer_printf(json, "\"%s\":\"", key);
    REGSET_FOR_EACH (reg, set) {
        sass_print_register(reg, json);
        buffer_putc(json, ' ');
    }
    buffer_puts(json, "\",");
}

static void put_memory(struct buffer *json, const struct sass_insn *insn)
{
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    unsigned count = sass_memory_operands(insn, memory);
    buffer_puts(json, "\"memory\":[");
    for (const struct sass_memory *operand = memory; operand < memory + count; operand++) {
        buffer_putc(json, '{');
        put_number(json, "space", operand->space);
        put_register(json, "base", operand->base);
        put_register(json, "uniform", operand->uniform);
        put_register(json, "descriptor", operand->descriptor);
        put_register(json, "data", operand->data);
        put_register(json, "upper_data", operand->upper_data);
        put_number(json, "skipped_words", operand->skipped_words);
        put_register(json, "result", operand->result);
        put_number(json, "base_is_pair", operand->base_is_pair);
        put_number(json, "uniform_is_pair", operand->uniform_is_pair);
        put_number(json, "loads", operand->loads);
        put_number(json, "stores", operand->stores);
        put_number(json, "scale", operand->scale);
        put_number(json, "size", operand->size);
        put_number(json, "offset", operand->offset);
        close_with(json, "},");
    }
    close_with(json, "],");
}

static void put_traced(struct buffer *json, const struct sass_insn *insn)
{
    struct sass_traced_registers traced;
    sass_trace_registers(insn, &traced);
    buffer_puts(json, "\"regs\":[");
    for (unsigned i = 0; i < traced.count; i++)
        buffer_printf(json, "%u,", traced.registers[i]);
    close_with(json, "],\"uregs\":[");
    for (unsigned i = 0; i < traced.uniform_count; i++)
        buffer_printf(json, "%u,", traced.uniform_numbers[i]);
    close_with(json, "],");
}

static void put_tma(struct buffer *json, const struct sass_insn *insn)
{
    struct sass_tma tma;
    if (!sass_tma_operands(insn, &tma))
        return;
    buffer_puts(json, "\"tma\":{");
    put_number(json, "is_load", tma.is_load);
    put_number(json, "is_im2col", tma.is_im2col);
    put_number(json, "is_multicast", tma.is_multicast);
    put_number(json, "is_gather", tma.is_gather);
    put_number(json, "rank", tma.rank);
    put_register(json, "descriptor", tma.descriptor);
    put_register(json, "shared", tma.shared);
    put_register(json, "multicast", tma.multicast);
    close_with(json, "},");
}

static void put_amount(struct buffer *json, const char *key, struct sass_amount amount)
{
    if (amount.mask && !reg_is_constant(amount.reg))
        put_register(json, key, amount.reg);
    else
        buffer_printf(json, "\"%s\":\"%" PRIu32 "\",", key, amount.constant);
}

static void put_ordering(struct buffer *json, const struct sass_insn *insn)
{
    sass_reg compared;
    struct sass_sync sync = sass_describe_sync(insn);
    put_number(json, "scope", sass_scope(insn));
    put_number(json, "atomic", sass_describe_atomic(insn, &compared));
    put_number(json, "ordering_is_unknown", sass_ordering_is_unknown(insn));
    put_number(json, "from_shared", (int64_t)sass_get(insn->word, BULK_FROM_SHARED));
    put_number(json, "multicast", (int64_t)sass_get(insn->word, BULK_IS_MULTICAST));
    put_number(json, "sync", sync.kind);
    if (sync.kind == SYNC_NONE)
        return;
    put_number(json, "waits", sync.waits);
    put_number(json, "may_be_remote", sync.may_be_remote);
    put_number(json, "drops", sync.drops);
    put_amount(json, "barrier", sync.barrier);
    put_amount(json, "threads", sync.threads);
    put_amount(json, "arrivals", sync.arrivals);
    put_amount(json, "expected_bytes", sync.expected_bytes);
    put_amount(json, "completed_bytes", sync.completed_bytes);
    put_amount(json, "parity", sync.parity);
    put_amount(json, "negated_count", sync.negated_count);
}

static void put_float(struct buffer *json, struct float_operand operand)
{
    buffer_puts(json, "[\"");
    sass_print_register(operand.reg, json);
    buffer_printf(json, "\",%u],", operand.format);
}

static void put_floats(struct buffer *json, const struct sass_insn *insn)
{
    struct float_result results[FLOAT_MAX_RESULTS];
    unsigned count = sass_float_results(insn, results);
    buffer_puts(json, "\"floats\":[");
    for (const struct float_result *result = results; result < results + count; result++) {
        buffer_putc(json, '[');
        put_float(json, result->output);
        for (unsigned i = 0; i < result->input_count; i++)
            put_float(json, result->inputs[i]);
        close_with(json, "],");
    }
    close_with(json, "],");
}

static void put_facts(struct buffer *json, const struct sass_insn *insn, size_t address)
{
    buffer_printf(json, "{\"op\":\"%s\",\"text\":\"", sass_op_name(insn->op));
    sass_print(insn, address, json);
    buffer_puts(json, "\",");
    put_set(json, "uses", &insn->uses);
    put_set(json, "defs", &insn->defs);
    put_number(json, "flags", insn->flags);
    put_number(json, "flow", insn->flow);
    put_number(json, "offset_kind", insn->offset_kind);
    put_number(json, "offset", insn->offset);
    put_number(json, "latency", insn->latency);
    put_memory(json, insn);
    put_traced(json, insn);
    put_tma(json, insn);
    put_ordering(json, insn);
    put_floats(json, insn);
    close_with(json, "}");
}

int main(int argc, char **argv)
{
    struct buffer code = {0};
    struct error err = {"usage: sass_facts CODE [SM]"};
    const struct sass_arch *arch = sass_arch_find(argc > 2 ? strtoul(argv[2], NULL, 10) : 90);
    if (argc < 2 || !arch || !file_read(argv[1], SIZE_MAX, &code, &err)) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }

    struct buffer json = {0};
    for (size_t at = 0; at + SASS_WORD_BYTES <= code.size; at += SASS_WORD_BYTES) {
        struct sass_word word;
        struct sass_insn insn;
        memcpy(&word, code.data + at, sizeof word);
        sass_decode(arch, word, &insn);
        json.size = 0;
        put_facts(&json, &insn, at);
        puts(buffer_string(&json));
    }
    buffer_free(&json);
    buffer_free(&code);
    return 0;
}
