/* A kernel's instructions by opcode_id, each decoded when it is first asked for. */
#pragma once

#include "base/array.h"
#include "sass/decode.h"
#include "trace/launch.h"

#define NO_INSTRUCTION UINT32_MAX

/* Start from zeros and an `arch`, and call decoded_append. */
struct decoded {
    const struct sass_arch *arch;
    ARRAY(struct sass_word) words;
    struct sass_insn **insns;
};

void decoded_init(struct decoded *code, const struct trace_kernel *kernel);
void decoded_append(struct decoded *code, const void *instructions, size_t bytes);
void decoded_free(struct decoded *code);

/* Never NULL: what cannot be decoded is an OP_UNKNOWN without operands. */
const struct sass_insn *decoded_at(struct decoded *code, uint32_t opcode_id);

typedef bool instruction_test(const struct sass_insn *insn);

/* The opcode_id of the first instruction that passes, or NO_INSTRUCTION. */
uint32_t kernel_find(const struct trace_kernel *kernel, instruction_test *test);

/* Whether an interval or categories may keep an instruction that passes out of the trace. */
bool kernel_leaves_out(const struct trace_kernel *kernel, instruction_test *test);

/* Goes on from `hash` with what the record shows of its warp's state. That leaves out times, and
   the old values of destinations, where probes leave their scratch. */
uint64_t decoded_hash_state(struct decoded *code, const struct record *record, uint64_t hash);
