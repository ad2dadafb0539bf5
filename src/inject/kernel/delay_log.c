#include "inject/kernel/delay_log.h"

#include "inject/process/log.h"
#include "inject/process/session.h"
#include "probes/delay/plan.h"

static void log_plan(const struct delay_plan *plan, const char *name, const char *tags,
                     const struct trace_instruction *instructions, struct buffer *lines)
{
    for (size_t i = 0; i < plan->entry.count; i++) {
        const struct delay_point *point = &plan->entry.points[i];
        buffer_printf(lines, "Delay injection: kernel=%s pc=0x%x sass='%s' enabled=%s delay=%u%s\n",
                      name, point->pc, instructions[point->pc / SASS_WORD_BYTES].sass,
                      point->is_on ? "true" : "false", point->is_on ? point->ns : 0, tags);
    }
    const uint32_t *unlisted = plan->unlisted.items;
    for (size_t i = 0; i < plan->unlisted.count; i++)
        buffer_printf(lines, "Replay mode: kernel=%s pc=0x%x NOT FOUND in config, skipping\n", name,
                      unlisted[i]);
}

void delay_log_write(const struct twin_code *code, const struct trace_kernel *described)
{
    const struct delay_config *config = &session_config()->delay;
    if (!code->delays)
        return;
    struct buffer tags = {0};
    buffer_puts(&tags, delay_is_clustered(config) ? " [CLUSTER]" : "");
    if (config->warp_mask)
        buffer_printf(&tags, " [WARPGROUP mask=0x%x id=%d]", config->warp_mask, config->warpgroup);
    buffer_puts(&tags, config->replay ? " [REPLAY]" : "");

    struct buffer lines = {0};
    for (size_t i = 0; i < code->function_count; i++) {
        const struct delay_plan *plan = &code->delays[i];
        log_plan(plan, i == 0 ? described->unmangled_name : plan->entry.name, buffer_string(&tags),
                 described->instructions + plan->first_opcode_id, &lines);
    }
    if (lines.size > 0)
        log_lines(&lines);
    buffer_free(&lines);
    buffer_free(&tags);
}
