/* A seeded launch, plan and batches that use every record type and every kind of value. */
#pragma once

#include "base/hash.h"
#include "base/util.h"
#include "trace/writer.h"

#include <stdlib.h>
#include <string.h>

enum {
    RANDOM_INSTRUCTIONS = 123,
    RANDOM_UNTRACED = 3, /* the first so many instructions have no text */
    RANDOM_SITES = 2 * MODE_COUNT,
    RANDOM_STEPS = 3,   /* at most, in a site */
    RANDOM_EVENTS = 12, /* at most, in a batch */
    RANDOM_STEP_VALUES = 2 * RECORD_MAX_REGISTERS,
    RANDOM_EVENT_WORDS = RANDOM_STEPS * (RANDOM_STEP_VALUES * WARP_LANES + 1) + 1,
};

struct random_trace {
    uint64_t state;
    struct trace_launch launch;
    struct trace_kernel kernel;
    struct trace_instruction instructions[RANDOM_INSTRUCTIONS];
    struct wire_plan plan;
    struct wire_site sites[RANDOM_SITES];
    struct wire_step steps[RANDOM_SITES * RANDOM_STEPS];
    struct wire_value values[RANDOM_SITES * RANDOM_STEPS * RANDOM_STEP_VALUES];
    struct wire_batch batch; /* the latest */
    uint32_t words[RANDOM_EVENTS * (RANDOM_EVENT_WORDS + WIRE_RUN_WORDS)];
};

/* SplitMix64. */
static inline uint64_t random_next(uint64_t *state)
{
    return hash_mix(*state += UINT64_C(0x9e3779b97f4a7c15));
}

static inline uint32_t random_below(struct random_trace *trace, uint32_t bound)
{
    return (uint32_t)(random_next(&trace->state) % bound);
}

/* Numbers of every length are equally likely. */
static inline uint32_t random_word(struct random_trace *trace)
{
    unsigned shift = 32 + random_below(trace, 32);
    return (uint32_t)(random_next(&trace->state) >> shift);
}

static inline void random_instructions(struct random_trace *trace)
{
    static const char *const texts[] = {"EXIT ;", "@!P0 LDG.E R5, desc[UR6][R2.64] ;",
                                        "CALL.ABS `(\"a/b\\c\") ;"};
    for (size_t id = RANDOM_UNTRACED; id < RANDOM_INSTRUCTIONS; id++) {
        struct trace_instruction *instruction = &trace->instructions[id];
        instruction->sass = texts[random_below(trace, COUNT_OF(texts))];
        instruction->register_count = id % 4;
        instruction->uniform_count = id % 3;
        for (size_t i = 0; i < INSTRUCTION_BYTES; i++) {
            instruction->binary[i] = (uint8_t)(id + 17 * i);
            instruction->registers[i] = (uint8_t)(255 - i);
            instruction->uniforms[i] = (uint8_t)i;
        }
    }
}

static inline void random_launch(struct random_trace *trace)
{
    static const char *const frames[] = {"train.py:7 in <module>", "/home/zoë/\"x\".py:1 in f\t"};
    bool is_plain = random_below(trace, 2);
    trace->kernel = (struct trace_kernel){
        .mangled_name = "_Z3addIfEvPT_",
        .unmangled_name = "void add<float>(float*)",
        .checksum = UINT64_C(0x0fedcba987654321),
        .address = UINT64_C(0x7f5c177ced00),
        .registers = 40,
        .shared_static = 1024,
        .sm_family = 90,
        .modes = (BIT(MODE_COUNT) - 1) & ~BIT(MODE_DELAY),
        .categories = is_plain ? 0 : BIT(CATEGORY_MMA) | BIT(CATEGORY_SYNC),
        .cubin_path = is_plain ? NULL : "out/kernel.cubin",
        .instructions = trace->instructions,
        .instruction_count = RANDOM_INSTRUCTIONS,
    };
    trace->launch = (struct trace_launch){
        .kernel = &trace->kernel,
        .context = random_next(&trace->state),
        .grid = {4, 30, 200},
        .block = {10, 5, 2},
        .cluster = {2, is_plain ? 1 : 3, 1},
        .shared_dynamic = 4096,
        .callstack = {frames, is_plain ? 0 : COUNT_OF(frames), "pytorch"},
    };
    trace->launch.launch_id = random_word(trace);
    trace->launch.cluster_source = random_below(trace, 3);
}

static inline uint8_t random_value_count(struct random_trace *trace, struct wire_step *step)
{
    if (BIT(step->type) & REGISTER_MODES) {
        step->uniform_count = random_below(trace, 2) ? 0 : random_below(trace, 17);
        return step->uniform_count + random_below(trace, random_below(trace, 4) ? 4 : 17);
    }
    switch (step->type) {
    case MODE_MEM_ADDR:
        return WIRE_CLUSTER_VALUES;
    case MODE_MEM_VALUE:
        step->access_size = BIT(random_below(trace, 5));
        return WIRE_ADDRESS_VALUES + divide_up(step->access_size, 4);
    case MODE_TMA:
        return WIRE_TMA_VALUES + 1 + random_below(trace, TMA_MAX_RANK);
    case MODE_TIME:
        return WIRE_TIME_VALUES - random_below(trace, 3);
    default:
        return 0;
    }
}

/* Masks take the words after the site's number, and values follow them. */
static inline void random_step(struct random_trace *trace, struct wire_site *site, enum mode type)
{
    struct wire_step *step = &trace->steps[trace->plan.step_count++];
    step->type = type;
    step->opcode_id = RANDOM_UNTRACED + random_below(trace, RANDOM_INSTRUCTIONS - RANDOM_UNTRACED);
    step->pc = step->opcode_id * INSTRUCTION_BYTES;
    step->first_value = trace->plan.value_count;
    step->address_offset = (int32_t)random_below(trace, 2000) - 1000;
    step->mask_word = 1 + site->step_count++;
    step->flags = random_below(trace, 2 * WIRE_MULTICAST);
    step->space = random_below(trace, 7);
    step->address_scale = BIT(random_below(trace, 3));
    step->value_count = random_value_count(trace, step);
    for (unsigned i = 0; i < step->value_count; i++) {
        struct wire_value *value = &trace->values[trace->plan.value_count++];
        value->source = type == MODE_TMA && i == 0 ? WIRE_LANES : random_below(trace, 3);
        value->number = random_below(trace, 256);
        if (value->source == WIRE_ZERO)
            continue;
        value->word = site->event_words;
        site->event_words += value->source == WIRE_LANES ? WARP_LANES : 1;
    }
}

/* Counts through every mode that has records. */
static inline enum mode recording_mode(size_t number)
{
    enum mode mode = number % (MODE_COUNT - 1);
    return mode + (mode >= MODE_DELAY);
}

static inline struct random_trace *random_trace_new(uint64_t seed)
{
    struct random_trace *trace = calloc(1, sizeof *trace);
    if (!trace)
        abort();
    trace->state = seed;
    random_instructions(trace);
    random_launch(trace);
    trace->plan = (struct wire_plan){trace->sites, trace->steps, trace->values, RANDOM_SITES, 0, 0};
    for (size_t i = 0; i < RANDOM_SITES; i++) {
        struct wire_site *site = &trace->sites[i];
        *site = (struct wire_site){trace->plan.step_count, 0, 1 + RANDOM_STEPS};
        random_step(trace, site, recording_mode(i));
        for (size_t more = random_below(trace, RANDOM_STEPS); more > 0; more--)
            random_step(trace, site, recording_mode(random_word(trace)));
    }
    return trace;
}

/* Returns the event's length. Its first mask is never empty. */
static inline uint32_t random_event(struct random_trace *trace, uint32_t *event)
{
    uint32_t site = random_below(trace, RANDOM_SITES);
    uint32_t length = trace->sites[site].event_words;
    uint32_t first = random_word(trace);
    uint32_t style = random_below(trace, 3);
    for (uint32_t i = 0; i < length; i++)
        event[i] = style == 2 ? random_word(trace) : first + style * i;
    event[0] = site + 1;
    /* No clock reaches 2^63, and clp-s holds no such number. */
    for (uint32_t i = 0; i < trace->sites[site].step_count; i++) {
        const struct wire_step *step = &trace->steps[trace->sites[site].first_step + i];
        if (step->type == MODE_TIME)
            event[trace->values[step->first_value + WIRE_TIME_HIGH].word] &= INT32_MAX;
    }
    for (size_t i = 1; i <= RANDOM_STEPS; i++) {
        uint32_t masks[] = {UINT32_MAX, random_word(trace), 0};
        event[i] = masks[random_below(trace, COUNT_OF(masks))] | (i == 1);
    }
    return length;
}

/* The next batch, valid until the next call. */
static inline const struct wire_batch *random_batch(struct random_trace *trace)
{
    struct wire_batch *batch = &trace->batch;
    *batch = (struct wire_batch){
        .words = trace->words,
        .first_index = batch->first_index + batch->record_count,
        .timestamp = UINT64_C(1798200068499932657) + random_word(trace),
    };
    for (uint32_t left = 1 + random_below(trace, RANDOM_EVENTS); left > 0;) {
        struct wire_run run = {.warp = random_below(trace, 4 * 30 * 200 * 4)};
        uint32_t *events = trace->words + batch->word_count + WIRE_RUN_WORDS;
        for (uint32_t count = 1 + random_below(trace, left); count > 0; count--, left--)
            run.event_words += random_event(trace, events + run.event_words);
        memcpy(events - WIRE_RUN_WORDS, &run, sizeof run);
        wire_measure(&trace->plan, events, run.event_words, UINT64_MAX, &batch->record_count);
        batch->word_count += WIRE_RUN_WORDS + run.event_words;
    }
    return batch;
}

/* Appends batches until there are `count` or the writer takes no more. */
static inline enum trace_append_result random_trace_write(struct random_trace *trace,
                                                          struct trace_writer *writer, size_t count,
                                                          struct error *err)
{
    struct trace_piece *piece = trace_piece_new();
    enum trace_append_result result = APPEND_DONE;
    for (size_t i = 0; i < count && result == APPEND_DONE; i++) {
        bool encoded = trace_writer_encode(writer, random_batch(trace), piece, err);
        result = encoded ? trace_writer_append(writer, piece, err) : APPEND_FAILED;
    }
    trace_piece_free(piece);
    return result;
}
