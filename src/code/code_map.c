/* A trace has no jump tables and may hold only part of a kernel, so loops are found without the
   control-flow graph that rewriting uses. */
#include "code/code_map.h"

#include "sass/cfg.h"
#include "sass/waiting.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Steps of searching for each instruction. Real code needs one for each loop around it. */
    EFFORT = 64,
};

#define NOWHERE UINT32_MAX

struct node {
    bool falls_through;
    bool starts_routine;
    unsigned loop_traits;
    uint32_t first_source; /* the branches that lead here, last first */
    uint32_t next_source;
    uint32_t visit;
};

struct finder {
    struct code_map *map;
    struct node *nodes;
    uint32_t *body;
    uint32_t body_size;
    uint32_t visit;
    int64_t effort_left;
};

static void add_transfer(struct finder *finder, const struct sass_insn *insn, uint32_t id)
{
    struct node *nodes = finder->nodes;
    bool is_certain = sass_always_runs(insn) && !(insn->flags & INSN_CONDITIONAL);
    bool comes_back = insn->flow == FLOW_CALL || insn->flow == FLOW_CALL_INDIRECT ||
                      insn->flow == FLOW_CALL_ABSOLUTE;
    nodes[id].falls_through = comes_back || !is_certain;

    uint32_t target = sass_target(insn, id);
    if (target >= finder->map->count)
        return;
    if (insn->flow == FLOW_CALL) {
        nodes[target].starts_routine = true;
    } else if (insn->flow == FLOW_BRANCH && target == id && is_certain) {
        nodes[id + 1].starts_routine = true; /* every section ends with such a trap */
    } else if (insn->flow == FLOW_BRANCH) {
        nodes[id].next_source = nodes[target].first_source;
        nodes[target].first_source = id;
    }
}

static struct sass_word encoding_of(const struct trace_kernel *kernel,
                                    const struct kernel_code *code, uint32_t id)
{
    struct code_location at = code ? kernel_code_locate(code, id) : (struct code_location){0};
    struct sass_word word;
    memcpy(&word, at.function ? at.function->code + at.offset : kernel->instructions[id].binary,
           sizeof word);
    return word;
}

static void read_instructions(struct finder *finder, const struct trace_kernel *kernel,
                              const struct kernel_code *code)
{
    struct code_map *map = finder->map;
    const struct sass_arch *arch =
        sass_arch_find(code ? cubin_sm(kernel_code_cubin(code)) : kernel->sm_family);
    for (uint32_t id = 0; id < map->count; id++)
        finder->nodes[id] = (struct node){.falls_through = true, .first_source = NOWHERE};

    for (uint32_t id = 0; arch && id < map->count; id++) {
        struct sass_insn insn;
        if (!sass_decode(arch, encoding_of(kernel, code, id), &insn))
            continue;
        map->instructions[id].activity = sass_activity(&insn);
        finder->nodes[id].loop_traits = loop_traits_of(&insn);
        if (insn.flow != FLOW_NEXT)
            add_transfer(finder, &insn, id);
    }
    for (uint32_t id = 0, routine = 0; id < map->count; id++) {
        struct mapped_instruction *at = &map->instructions[id];
        at->routine = routine += finder->nodes[id].starts_routine;
        at->follows_clock = id > 0 && at[-1].activity == ACTIVITY_CLOCK &&
                            finder->nodes[id].first_source == NOWHERE;
    }
}

static void add_to_body(struct finder *finder, uint32_t id)
{
    finder->effort_left--;
    if (finder->nodes[id].visit != finder->visit)
        finder->body[finder->body_size++] = id;
    finder->nodes[id].visit = finder->visit;
}

/* Adds what leads to the branch without passing `head`. If some of that lies before `head`, the
   branch only returns from code that the compiler put aside, and nothing is added. */
static bool add_cycle(struct finder *finder, uint32_t head, uint32_t branch)
{
    const struct node *nodes = finder->nodes;
    uint32_t size_before = finder->body_size;
    bool is_cycle = true;
    add_to_body(finder, branch);
    for (uint32_t done = size_before; is_cycle && done < finder->body_size; done++) {
        uint32_t id = finder->body[done];
        is_cycle = id > head && finder->effort_left > 0;
        if (is_cycle && nodes[id - 1].falls_through)
            add_to_body(finder, id - 1);
        for (uint32_t from = nodes[id].first_source; from != NOWHERE;
             from = nodes[from].next_source)
            add_to_body(finder, from);
    }
    while (!is_cycle && finder->body_size > size_before)
        finder->nodes[finder->body[--finder->body_size]].visit = 0;
    return is_cycle;
}

/* Leaves the loop's instructions in `body`. Returns its first branch back, or NOWHERE. */
static uint32_t find_body(struct finder *finder, uint32_t head)
{
    uint32_t latch = NOWHERE;
    finder->visit++;
    finder->body_size = 0;
    add_to_body(finder, head);
    for (uint32_t from = finder->nodes[head].first_source; from != NOWHERE && from >= head;
         from = finder->nodes[from].next_source) {
        if (add_cycle(finder, head, from))
            latch = from;
    }
    /* This also takes in what leads to an indirect branch. */
    for (uint32_t id = head; latch != NOWHERE && id < latch; id++)
        add_to_body(finder, id);
    return latch;
}

static bool only_waits(const struct finder *finder)
{
    struct loop_body body = {.length = finder->body_size};
    for (uint32_t i = 0; i < body.length; i++)
        body.traits |= finder->nodes[finder->body[i]].loop_traits;
    return loop_is_tight_around(&body, LOOP_BLOCKS_ON_MBARRIER);
}

static void claim(struct finder *finder, uint32_t id, uint32_t number)
{
    uint32_t *link = &finder->map->instructions[id].loop;
    for (; *link != 0 && *link != number; finder->effort_left--)
        link = &code_map_loop(finder->map, *link)->parent;
    *link = number;
}

/* Heads are taken from the last, so inner loops come before those around them. */
static bool find_loops(struct finder *finder, struct error *err)
{
    for (uint32_t head = (uint32_t)finder->map->count; head-- > 0 && finder->effort_left > 0;) {
        uint32_t latch = find_body(finder, head);
        if (latch == NOWHERE)
            continue;
        struct loop loop = {head, latch, .only_waits = only_waits(finder)};
        if (!array_push(&finder->map->loops, loop))
            return fail_memory(err);
        for (uint32_t i = 0; i < finder->body_size && finder->effort_left > 0; i++)
            claim(finder, finder->body[i], (uint32_t)finder->map->loops.count);
    }
    return true;
}

bool code_map_build(struct code_map *map, const struct trace_kernel *kernel,
                    const struct kernel_code *code, struct error *err)
{
    size_t count = kernel->instruction_count;
    *map = (struct code_map){calloc(count + 1, sizeof *map->instructions), .count = count};
    struct finder finder = {
        .map = map,
        .nodes = calloc(count + 1, sizeof *finder.nodes),
        .body = calloc(count + 1, sizeof *finder.body),
        .effort_left = EFFORT * (int64_t)count,
    };
    bool ok = (map->instructions && finder.nodes && finder.body) || fail_memory(err);
    if (ok)
        read_instructions(&finder, kernel, code);
    ok = ok && find_loops(&finder, err);
    free(finder.nodes);
    free(finder.body);
    return ok;
}

void code_map_free(struct code_map *map)
{
    free(map->instructions);
    array_free(&map->loops);
}

bool code_map_has_left(const struct code_map *map, uint32_t loop, uint32_t opcode_id)
{
    struct mapped_instruction at = code_map_at(map, opcode_id);
    while (at.loop != 0 && at.loop != loop)
        at.loop = code_map_loop(map, at.loop)->parent;
    return at.loop == 0 && at.routine == code_map_at(map, code_map_loop(map, loop)->head).routine;
}
