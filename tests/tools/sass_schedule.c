/* usage: sass_schedule CUBIN...
   Reports how the compiler scheduled code of one architecture, beside what the decoder claims:

     unknown WORD
     row MNEMONIC OPCODE IS_ASYNC COUNT WITH_SCOREBOARD
     gap PRODUCER CONSUMER LATENCY CYCLES COUNT

   A gap is the fewest cycles that were ever left between writing a register and reading it. It is
   reported if the warp was COUNT times kept idle for just that long, so that the result was due. */
#include "base/file.h"
#include "base/util.h"
#include "cubin/cubin.h"
#include "sass/tables/form.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_LATENCY = 64,
    LOW_OPCODES = 1 << OPCODE_SOURCES_SHIFT,
    MAX_UNKNOWNS_SHOWN = 20,
};

static struct row {
    size_t count;
    size_t with_scoreboard;
} rows[OP_COUNT][LOW_OPCODES][2];

static struct gap {
    uint32_t cycles; /* 0 until one is seen */
    uint32_t idle_count;
} gaps[OP_COUNT][OP_COUNT][LONGEST_LATENCY];

/* A stretch of code without control flow. */
struct stretch {
    uint32_t cycle;
    uint32_t last_work; /* when an instruction other than padding was last issued */
    struct write {
        uint32_t cycle;
        enum sass_op op;
        uint8_t latency; /* 0 if there is no write with a fixed latency */
    } writes[REG_END];
};

static bool has_scoreboard(struct sass_word word)
{
    return sass_get(word, SASS_WRITE_SCOREBOARD) != SASS_NO_SCOREBOARD ||
           sass_get(word, SASS_READ_SCOREBOARD) != SASS_NO_SCOREBOARD;
}

/* Whether an earlier write could be what the warp waited for. */
static bool awaits_another(const struct stretch *stretch, const struct sass_insn *insn)
{
    REGSET_FOR_EACH (reg, &insn->uses) {
        const struct write *write = &stretch->writes[reg];
        if (write->cycle != stretch->last_work && write->cycle + write->latency >= stretch->cycle)
            return true;
    }
    return false;
}

static void note_read(const struct stretch *stretch, const struct write *write,
                      const struct sass_insn *reader)
{
    struct gap *gap = &gaps[write->op][reader->op][write->latency];
    uint32_t cycles = stretch->cycle - write->cycle;
    if (gap->cycles == 0 || cycles < gap->cycles)
        *gap = (struct gap){.cycles = cycles};
    gap->idle_count += cycles == gap->cycles && stretch->last_work == write->cycle &&
                       !awaits_another(stretch, reader);
}

static void follow(struct stretch *stretch, const struct sass_insn *insn)
{
    REGSET_FOR_EACH (reg, &insn->uses) {
        if (stretch->writes[reg].latency)
            note_read(stretch, &stretch->writes[reg], insn);
    }
    REGSET_FOR_EACH (reg, &insn->defs)
        stretch->writes[reg] = (struct write){stretch->cycle, insn->op, insn->latency};

    bool is_padding = insn->op == OP_NOP ||
                      (insn->op == OP_UIADD3 && insn->guard.negated && insn->guard.reg == REG_UPT);
    if (!is_padding)
        stretch->last_work = stretch->cycle;
    uint32_t stall = (uint32_t)sass_get(insn->word, SASS_STALL);
    stretch->cycle += stall;
    if (stall == 0 || insn->flow != FLOW_NEXT)
        *stretch = (struct stretch){0};
}

static void read_function(const struct sass_arch *arch, const struct cubin_function *function)
{
    static size_t unknowns;
    struct stretch stretch = {0};
    for (uint32_t at = 0; at < function->code_size; at += SASS_WORD_BYTES) {
        struct sass_word word;
        struct sass_insn insn;
        memcpy(&word, function->code + at, sizeof word);
        if (!sass_decode(arch, word, &insn) && unknowns++ < MAX_UNKNOWNS_SHOWN)
            printf("unknown %016" PRIx64 "%016" PRIx64 "\n", word.high, word.low);

        struct row *row = &rows[insn.op][word.low % LOW_OPCODES][(insn.flags & INSN_ASYNC) != 0];
        row->count++;
        row->with_scoreboard += has_scoreboard(word);
        follow(&stretch, &insn);
    }
}

static bool read_cubin(const char *path, struct error *err)
{
    struct buffer image = {0};
    struct cubin *cubin = NULL;
    if (file_read(path, SIZE_MAX, &image, err))
        cubin = cubin_parse(image.data, image.size, err);
    const struct sass_arch *arch = cubin ? sass_arch_find(cubin_sm(cubin)) : NULL;
    if (cubin && !arch)
        error_set(err, "no tables for sm_%u", cubin_sm(cubin));
    for (size_t i = 0; arch && i < cubin_function_count(cubin); i++)
        read_function(arch, cubin_function_at(cubin, i));
    cubin_free(cubin);
    buffer_free(&image);
    return arch != NULL;
}

static void print_rows(enum sass_op op)
{
    for (unsigned opcode = 0; opcode < LOW_OPCODES; opcode++) {
        for (unsigned is_async = 0; is_async < 2; is_async++) {
            const struct row *row = &rows[op][opcode][is_async];
            if (row->count)
                printf("row %s %u %u %zu %zu\n", sass_op_name(op), opcode, is_async, row->count,
                       row->with_scoreboard);
        }
    }
}

static void print_gaps(enum sass_op producer)
{
    for (enum sass_op consumer = 0; consumer < OP_COUNT; consumer++) {
        for (unsigned latency = 0; latency < LONGEST_LATENCY; latency++) {
            const struct gap *gap = &gaps[producer][consumer][latency];
            if (gap->idle_count)
                printf("gap %s %s %u %u %u\n", sass_op_name(producer), sass_op_name(consumer),
                       latency, gap->cycles, gap->idle_count);
        }
    }
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        struct error err;
        if (!read_cubin(argv[i], &err)) {
            fprintf(stderr, "%s: %s\n", argv[i], err.message);
            return EXIT_FAILURE;
        }
    }
    for (enum sass_op op = 0; op < OP_COUNT; op++) {
        print_rows(op);
        print_gaps(op);
    }
    return EXIT_SUCCESS;
}
