/* What a timeline needs to know of a kernel's code, found from the instructions in its trace. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "code/kernel_code.h"
#include "sass/activity.h"

/* Loops are numbered from 1, so that 0 is none. */
struct loop {
    uint32_t head; /* opcode ids */
    uint32_t latch;
    uint32_t parent;
    bool only_waits; /* it tries an mbarrier until that is ready, and is drawn as one wait */
};

struct mapped_instruction {
    enum sass_activity activity;
    uint32_t loop;      /* the innermost */
    uint32_t routine;   /* the same for all instructions of one function */
    bool follows_clock; /* it is reached only from a clock read */
};

struct code_map {
    struct mapped_instruction *instructions;
    size_t count;
    ARRAY(struct loop) loops;
};

/* `code` may be NULL; it supplies the encodings that older traces lack. An instruction whose
   encoding is missing or unknown has no activity. */
bool code_map_build(struct code_map *map, const struct trace_kernel *kernel,
                    const struct kernel_code *code, struct error *err);
void code_map_free(struct code_map *map);

static inline struct mapped_instruction code_map_at(const struct code_map *map, uint32_t opcode_id)
{
    return opcode_id < map->count ? map->instructions[opcode_id] : (struct mapped_instruction){0};
}

static inline struct loop *code_map_loop(const struct code_map *map, uint32_t number)
{
    return &map->loops.items[number - 1];
}

/* Whether a warp at the instruction has left the loop, as opposed to calling out of it. */
bool code_map_has_left(const struct code_map *map, uint32_t loop, uint32_t opcode_id);
