#include "sass/structure.h"

#include "base/hash.h"
#include "base/util.h"
#include "sass/waiting.h"

#include <stdlib.h>

enum {
    NO_EDGE = -1,
};

/* A block's place in a depth-first search from the entry. */
struct node {
    uint32_t number; /* in the order of discovery, from 1 */
    uint32_t last_descendant;
    uint32_t parent;
    uint32_t next_successor;
    uint64_t entering; /* the marks of the edges outside the tree that end here */
    int64_t first_incoming;
    uint32_t loop; /* the number of the last header whose loop was found to hold it */
};

struct incoming {
    uint32_t from;
    int64_t next;
};

struct search {
    const struct sass_cfg *cfg;
    struct sass_block_shape *shapes;
    struct node *nodes;
    struct incoming *incoming; /* by edge */
    uint32_t *order;           /* of discovery */
    uint32_t *body;
    uint64_t seed;
};

/* Two edges carry the same flow if they lie on the same cycles. Each edge outside the tree closes
   one cycle and gets a random mark; a tree edge's marks are then those left unpaired below it. */
static void mark_edge(struct search *search, uint32_t from, uint32_t to)
{
    uint64_t mark = hash_mix(search->seed += UINT64_C(0x9e3779b97f4a7c15));
    search->shapes[from].equivalence ^= mark;
    search->nodes[to].entering ^= mark;
}

static bool can_leave(const struct sass_cfg *cfg, const struct sass_block *block)
{
    unsigned flow = block->end > block->first ? cfg->insns[block->end - 1].flow : FLOW_NEXT;
    return block->successor_count == 0 || flow == FLOW_EXIT || flow == FLOW_RETURN_ABSOLUTE ||
           flow == FLOW_CALL_ABSOLUTE;
}

static void search_graph(struct search *search)
{
    const struct sass_cfg *cfg = search->cfg;
    uint32_t found = 1;
    search->nodes[0].number = found;
    for (uint32_t at = 0;;) {
        const struct sass_block *block = &cfg->blocks[at];
        struct node *node = &search->nodes[at];
        if (node->next_successor == block->successor_count) {
            if (can_leave(cfg, block))
                mark_edge(search, at, 0);
            node->last_descendant = found;
            if (at == 0)
                return;
            at = node->parent;
            continue;
        }

        uint32_t edge = block->first_successor + node->next_successor++;
        uint32_t to = cfg->successors[edge];
        search->incoming[edge] = (struct incoming){at, search->nodes[to].first_incoming};
        search->nodes[to].first_incoming = edge;
        if (search->nodes[to].number != 0) {
            mark_edge(search, at, to);
        } else {
            search->order[found] = to;
            search->nodes[to].number = ++found;
            search->nodes[to].parent = at;
            at = to;
        }
    }
}

static void gather_marks(struct search *search)
{
    for (uint32_t i = search->nodes[0].last_descendant; i-- > 1;) {
        const struct node *node = &search->nodes[search->order[i]];
        search->shapes[node->parent].equivalence ^=
            search->shapes[search->order[i]].equivalence ^ node->entering;
    }
}

/* Lists the header's descendants that lead back to it, itself among them; none if it has no loop.
 */
static uint32_t collect_loop(struct search *search, uint32_t header)
{
    const struct node *top = &search->nodes[header];
    uint32_t count = 0;
    for (uint32_t at = header, done = 0;; at = search->body[done++]) {
        for (int64_t e = search->nodes[at].first_incoming; e != NO_EDGE;
             e = search->incoming[e].next) {
            struct node *from = &search->nodes[search->incoming[e].from];
            if (from->number >= top->number && from->number <= top->last_descendant &&
                from->loop != top->number) {
                from->loop = top->number;
                search->body[count++] = search->incoming[e].from;
            }
        }
        if (done == count)
            return count;
    }
}

static int compare_blocks(const void *left, const void *right)
{
    return compare_u64(*(const uint32_t *)left, *(const uint32_t *)right);
}

static void visit_loops(struct search *search,
                        void (*visit)(void *state, const struct sass_loop *loop), void *state)
{
    for (uint32_t i = 0; i < search->nodes[0].last_descendant; i++) {
        uint32_t header = search->order[i];
        struct sass_loop loop = {search->body, collect_loop(search, header)};
        for (uint32_t at = 0; at < loop.block_count; at++) {
            if (search->body[at] == header) {
                search->body[at] = search->body[0];
                search->body[0] = header;
            }
        }
        if (loop.block_count == 0)
            continue;
        qsort(search->body + 1, loop.block_count - 1, sizeof *search->body, compare_blocks);
        visit(state, &loop);
    }
}

static void measure_loop(void *state, const struct sass_loop *loop)
{
    struct search *search = state;
    struct loop_body body = {0};
    for (uint32_t i = 0; i < loop->block_count; i++) {
        const struct sass_block *block = &search->cfg->blocks[loop->blocks[i]];
        for (uint32_t at = block->first; at < block->end && body.length <= LONGEST_TIGHT_LOOP; at++)
            loop_body_add(&body, &search->cfg->insns[at]);
    }
    bool only_waits = loop_is_tight_around(&body, LOOP_YIELDS);
    for (uint32_t i = 0; i < loop->block_count; i++)
        search->shapes[loop->blocks[i]].loop_depth += !only_waits;
}

/* Call close_search even after a failure. */
static bool open_search(struct search *search, const struct sass_cfg *cfg)
{
    const struct sass_block *last = &cfg->blocks[cfg->block_count - 1];
    *search = (struct search){
        .cfg = cfg,
        .shapes = calloc(cfg->block_count, sizeof *search->shapes),
        .nodes = calloc(cfg->block_count, sizeof *search->nodes),
        .incoming =
            calloc(last->first_successor + last->successor_count + 1UL, sizeof *search->incoming),
        .order = calloc(cfg->block_count, sizeof *search->order),
        .body = calloc(cfg->block_count, sizeof *search->body),
    };
    if (!search->shapes || !search->nodes || !search->incoming || !search->order || !search->body)
        return false;
    for (uint32_t i = 0; i < cfg->block_count; i++)
        search->nodes[i].first_incoming = NO_EDGE;
    search_graph(search);
    return true;
}

static void close_search(struct search *search)
{
    free(search->shapes);
    free(search->nodes);
    free(search->incoming);
    free(search->order);
    free(search->body);
}

bool sass_visit_loops(const struct sass_cfg *cfg,
                      void (*visit)(void *state, const struct sass_loop *loop), void *state)
{
    struct search search;
    bool ok = open_search(&search, cfg);
    if (ok)
        visit_loops(&search, visit, state);
    close_search(&search);
    return ok;
}

struct sass_block_shape *sass_structure(const struct sass_cfg *cfg)
{
    struct search search;
    struct sass_block_shape *shapes = NULL;
    if (open_search(&search, cfg)) {
        gather_marks(&search);
        visit_loops(&search, measure_loop, &search);
        shapes = search.shapes;
        search.shapes = NULL;
    }
    close_search(&search);
    return shapes;
}
