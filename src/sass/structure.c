#include "sass/structure.h"

#include "base/hash.h"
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

static bool only_waits(const struct search *search, uint32_t block_count)
{
    struct loop_body body = {0};
    for (uint32_t i = 0; i < block_count; i++) {
        const struct sass_block *block = &search->cfg->blocks[search->body[i]];
        for (uint32_t at = block->first; at < block->end && body.length <= LONGEST_TIGHT_LOOP; at++)
            loop_body_add(&body, &search->cfg->insns[at]);
    }
    return loop_is_tight_around(&body, LOOP_YIELDS);
}

static void measure_loops(struct search *search)
{
    for (uint32_t header = 0; header < search->cfg->block_count; header++) {
        uint32_t count = search->nodes[header].number ? collect_loop(search, header) : 0;
        bool counts = !only_waits(search, count);
        for (uint32_t i = 0; i < count; i++)
            search->shapes[search->body[i]].loop_depth += counts;
    }
}

struct sass_block_shape *sass_structure(const struct sass_cfg *cfg)
{
    const struct sass_block *last = &cfg->blocks[cfg->block_count - 1];
    struct search search = {
        .cfg = cfg,
        .shapes = calloc(cfg->block_count, sizeof *search.shapes),
        .nodes = calloc(cfg->block_count, sizeof *search.nodes),
        .incoming =
            calloc(last->first_successor + last->successor_count + 1UL, sizeof *search.incoming),
        .order = calloc(cfg->block_count, sizeof *search.order),
        .body = calloc(cfg->block_count, sizeof *search.body),
    };
    if (search.shapes && search.nodes && search.incoming && search.order && search.body) {
        for (uint32_t i = 0; i < cfg->block_count; i++)
            search.nodes[i].first_incoming = NO_EDGE;
        search_graph(&search);
        gather_marks(&search);
        measure_loops(&search);
    } else {
        free(search.shapes);
        search.shapes = NULL;
    }
    free(search.nodes);
    free(search.incoming);
    free(search.order);
    free(search.body);
    return search.shapes;
}
