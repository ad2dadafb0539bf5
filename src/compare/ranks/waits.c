#include "compare/ranks/waits.h"

#include "code/decoded.h"
#include "sass/waiting.h"

#include <stdlib.h>

enum {
    LONGEST_WAIT = 32, /* instructions */
};

static bool is_wait(struct decoded *code, uint32_t head, uint32_t latch)
{
    struct loop_body body = {0};
    for (uint32_t id = head; id <= latch; id++)
        loop_body_add(&body, decoded_at(code, id));
    return loop_waits(&body);
}

/* Only a thread whose first try failed runs what a compiler puts between that and the loop. */
static uint32_t start_of_retries(struct decoded *code, uint32_t head)
{
    for (uint32_t id = head; id > 0 && head - id < LONGEST_WAIT; id--) {
        const struct sass_insn *insn = decoded_at(code, id - 1);
        if (loop_traits_of(insn) & (LOOP_WORKS | LOOP_CALLS | LOOP_POLLS))
            break;
        if (insn->flow != FLOW_NEXT)
            return id;
    }
    return head;
}

bool *find_uninformative(const struct trace_kernel *kernel)
{
    bool *flags = calloc(kernel->instruction_count + 1, sizeof *flags);
    struct decoded code;
    decoded_init(&code, kernel);
    for (uint32_t latch = 0; flags && latch < kernel->instruction_count; latch++) {
        const struct sass_insn *insn = decoded_at(&code, latch);
        if (insn->flow != FLOW_BRANCH)
            continue;
        flags[latch] = true;
        int64_t length = -insn->offset / INSTRUCTION_BYTES;
        if (length <= 0 || length > LONGEST_WAIT || length > latch + 1)
            continue;
        uint32_t head = latch + 1 - (uint32_t)length;
        if (!is_wait(&code, head, latch))
            continue;
        for (uint32_t id = start_of_retries(&code, head); id < latch; id++)
            flags[id] = true;
    }
    decoded_free(&code);
    return flags;
}
