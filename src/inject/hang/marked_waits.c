#include "inject/hang/marked_waits.h"

#include "base/util.h"

static uint32_t pc_of(const struct twin_code *code, uint32_t opcode_id)
{
    uint64_t pc = (uint64_t)opcode_id * SASS_WORD_BYTES;
    for (size_t i = 0; i + 1 < code->function_count && pc >= code->functions[i]->code_size; i++)
        pc -= code->functions[i]->code_size;
    return (uint32_t)pc;
}

static void add_wait(struct marked_launch *launch, const struct mark *mark,
                     const struct twin_code *code)
{
    uint32_t opcode_id = (mark->wait & MARK_INSTRUCTION_MASK) - 1;
    unsigned poll_count = (unsigned)min_u64(mark_poll_count(mark), MARK_POLLS);
    if (opcode_id >= code->instruction_count)
        return;
    struct marked_wait wait = {
        .warp = mark->warp,
        .opcode_id = opcode_id,
        .pc = pc_of(code, opcode_id),
        .polls = poll_count > 0,
        .is_shared = mark->wait & MARK_FIRST_IS_SHARED,
        .may_give_up = mark->wait & MARK_MAY_GIVE_UP,
        .address = mark->wait & MARK_FIRST_IS_SHARED ? (uint32_t)mark->polls[0] : mark->polls[0],
    };
    array_push(&launch->waits, wait);
    for (unsigned i = wait.is_shared; i < poll_count; i++)
        array_push(&launch->polled, mark->polls[i]);
    launch->is_stuck &= !wait.may_give_up;
    if (mark->wait & MARK_HAS_MORE_POLLS)
        launch->doubt = "whatever writes the many places that it reads";
    if (mark->wait & MARK_OTHERS_MAY_WORK && mark->absent_lanes)
        launch->doubt = "the other lanes of a warp that waits, which are not traced";
}

static int by_warp(const void *left, const void *right)
{
    return compare_u64(((const struct marked_wait *)left)->warp,
                       ((const struct marked_wait *)right)->warp);
}

/* A warp's divergent paths may take turns at different waits, so only the clock must be the same.
 */
void marked_launch_judge(struct marked_launch *launch, struct mark_copies copies, uint32_t route,
                         const struct twin_code *code)
{
    *launch = (struct marked_launch){.is_stuck = true};
    for (size_t i = 0; i < MARK_COUNT; i++) {
        const struct mark *now = &copies.newer[i], *before = &copies.older[i];
        if (now->holders == 0 || now->route != route)
            continue;
        launch->warp_count++;
        if (now->wait && before->wait && before->holders && before->route == route &&
            before->warp == now->warp && before->clock == now->clock)
            add_wait(launch, now, code);
    }
    array_sort(&launch->waits, by_warp);
    launch->is_stuck &= launch->warp_count > 0 && launch->waits.count == launch->warp_count &&
                        !launch->polled.failed;
}

void marked_launch_free(struct marked_launch *launch)
{
    array_free(&launch->waits);
    array_free(&launch->polled);
}

size_t marks_count_holders(const struct mark *marks)
{
    size_t count = 0;
    for (size_t i = 0; i < MARK_COUNT; i++) {
        if (marks[i].holders > 1)
            return SIZE_MAX;
        count += marks[i].holders;
    }
    return count;
}
