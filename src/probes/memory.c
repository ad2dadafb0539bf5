/* `mem_addr_trace` and `mem_value_trace`: the addresses of each access, and its data. */
#include "rewrite/steps.h"
#include "sass/encode.h"

/* What CUTracer's manual prints as `mem_space`, where it differs from `static_memory_space`. */
enum {
    MANUAL_SPACE_GLOBAL = 1,
    MANUAL_SPACE_LOCAL = 5,
};

/* A fixed place in a constant bank is an operand like any other, not a memory access. */
static unsigned list_accesses(const struct sass_insn *insn, struct sass_memory *memory)
{
    if (sass_indexed_constant(insn, memory) || sass_tensor_cells(insn, memory))
        return 1;
    return sass_memory_operands(insn, memory);
}

static bool wants(const struct probe_options *options, const struct function *function,
                  uint32_t index)
{
    (void)options;
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    return list_accesses(&function->insns[index], memory) > 0;
}

/* The address is always taken first, because a load may overwrite it. */
static struct wire_step start_memory_step(struct step_builder *builder,
                                          const struct sass_memory *memory, enum sass_space space)
{
    struct wire_step step = step_start(builder);
    step.space = (uint8_t)space;
    step.address_offset = memory->offset;
    step.address_scale = memory->scale;
    if (memory->base_is_pair || memory->uniform_is_pair)
        step.flags |= WIRE_WIDE_ADDRESS;
    step_add_register(builder, memory->base, false);
    step_add_register(builder, memory->base_is_pair ? group_member(memory->base, 1) : REG_RZ,
                      false);
    step_add_register(builder, memory->uniform, false);
    step_add_register(builder, memory->uniform_is_pair ? group_member(memory->uniform, 1) : REG_URZ,
                      false);
    return step;
}

static void add_address_step(struct step_builder *builder, const struct sass_memory *memory,
                             enum sass_space space)
{
    struct wire_step step = start_memory_step(builder, memory, space);
    if (space == SPACE_GENERIC || space == SPACE_DISTRIBUTED_SHARED) {
        sass_reg second = builder->function->dialect->has_clusters ? SPECIAL_CLUSTER_RANK
                                                                   : SPECIAL_SHARED_WINDOW_LOW;
        step.flags |= space == SPACE_GENERIC ? WIRE_GENERIC_ADDRESS : WIRE_CLUSTER_ADDRESS;
        step_add_capture(builder, (struct capture){CAPTURE_SPECIAL, .reg = SPECIAL_SHARED_WINDOW},
                         0);
        step_add_capture(builder, (struct capture){CAPTURE_SPECIAL, .reg = second}, 0);
    } else {
        step_add_register(builder, REG_URZ, false);
        step_add_register(builder, REG_URZ, false);
    }
    step_finish(builder, &step);
}

static void add_value_step(struct step_builder *builder, const struct sass_memory *memory,
                           enum sass_space space)
{
    struct wire_step step = start_memory_step(builder, memory, space);
    if (!builder->options->binary_compat && space == SPACE_GLOBAL)
        step.space = MANUAL_SPACE_GLOBAL;
    if (!builder->options->binary_compat && space == SPACE_LOCAL)
        step.space = MANUAL_SPACE_LOCAL;

    /* An atomic counts as a load of the old value, unless it returns none. */
    bool returns = memory->result != REG_RZ;
    bool is_load = returns || !memory->stores;
    sass_reg data = returns ? memory->result : memory->data;
    step.flags |= is_load ? WIRE_LOAD : 0;
    step.access_size = memory->size;
    for (unsigned word = 0, taken = 0; 4 * word < memory->size; word++) {
        sass_reg reg = memory->skipped_words & BIT(word) ? REG_RZ : group_member(data, taken++);
        step_add_register(builder, reg, is_load && step.flags & WIRE_AFTER);
    }
    step_finish(builder, &step);
}

/* A record holds 16 bytes for each lane, so an access of 32 makes two. */
static void add_value_steps(struct step_builder *builder, struct sass_memory memory,
                            enum sass_space space)
{
    if (memory.size > 4 * RECORD_MAX_VALUE_WORDS) {
        memory.size /= 2;
        add_value_step(builder, &memory, space);
        memory.offset += memory.size;
        memory.data = memory.upper_data;
        memory.skipped_words >>= RECORD_MAX_VALUE_WORDS;
    }
    add_value_step(builder, &memory, space);
}

static void add_memory_steps(struct step_builder *builder)
{
    struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS];
    unsigned count = list_accesses(builder->insn, memory);
    bool is_copy = builder->insn->op == OP_LDGSTS;
    for (unsigned i = 0; i < count; i++) {
        enum sass_space space = is_copy ? SPACE_GLOBAL_TO_SHARED : memory[i].space;
        if (builder->common.type == MODE_MEM_ADDR)
            add_address_step(builder, &memory[i], space);
        else
            add_value_steps(builder, memory[i], space);
    }
}

const struct probe address_probe = {MODE_MEM_ADDR, .wants = wants, .add_steps = add_memory_steps};
const struct probe value_probe = {MODE_MEM_VALUE, .wants = wants, .add_steps = add_memory_steps};
