/* A program in the form that the machine executes, and the builder that its readers share.
 *
 * Bad code is harmless until it runs, so the builder never refuses a slot: it puts a
 * VLIW_OP_MALFORMED in its place, which carries the fault. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "vliw/isa.h"

/* A check's operands are its address and the index of its first expectation. A malformed slot's
   are the kind of fault and the offset of its message in the program's text. */
struct vliw_slot {
    int64_t operands[VLIW_MAX_OPERANDS];
    uint32_t position; /* in its engine's list, or VLIW_WHOLE_BUNDLE */
    uint8_t opcode;
    uint8_t engine;
    uint8_t port; /* VLIW_PORTS for a slot that takes none */
};

#define VLIW_WHOLE_BUNDLE UINT32_MAX

struct vliw_bundle {
    uint32_t first_slot;
    uint32_t slot_count : 30;
    uint32_t takes_cycle : 1;
    uint32_t is_built : 1;
};

/* What the value trace holds under one key of a check. */
struct vliw_expectation {
    int64_t value;
    uint32_t key; /* its spelling, as an offset in the program's text */
    bool is_known;
};

struct vliw_program {
    ARRAY(struct vliw_bundle) bundles;
    ARRAY(struct vliw_slot) slots; /* in the order of execution */
    ARRAY(struct vliw_expectation) expectations;
    struct buffer text; /* of C strings */

    /* If set, builds each bundle when a core first reaches it. Returns false to end the run. */
    bool (*build_on_demand)(void *context, size_t index);
    void *context;
};

/* Adds bundles that are yet to be built. */
bool vliw_program_extend(struct vliw_program *program, size_t count);

/* Stores a string, and returns its offset in `text`. */
uint32_t vliw_program_add_text(struct vliw_program *program, const char *text);

void vliw_program_free(struct vliw_program *program);

/* Appends the slot's place, such as "bundle 9, alu slot 1". */
void vliw_describe_place(struct buffer *out, size_t bundle, enum vliw_engine engine,
                         uint32_t position);

/* Builds one bundle: begin, then for each engine its slots, then finish. */
struct vliw_builder {
    struct vliw_program *program;
    size_t index;
    size_t first_slot;
    bool takes_cycle;
    bool has_engine[VLIW_ENGINE_COUNT];
    enum vliw_engine engine;
    uint32_t position; /* of the slot being read; the reader sets it */
};

struct vliw_builder vliw_build_begin(struct vliw_program *program, size_t index);

/* False if the engine is unknown or repeated, and its slots are to be passed over. */
bool vliw_build_engine(struct vliw_builder *builder, const char *name);

/* False if the slot needs nothing more: it is malformed, or a debug slot that does nothing. */
bool vliw_build_opcode(struct vliw_builder *builder, const char *name, size_t operand_count,
                       enum vliw_opcode *opcode);

void vliw_build_slot(struct vliw_builder *builder, enum vliw_opcode opcode,
                     const int64_t operands[VLIW_MAX_OPERANDS]);

/* A check has one expectation for each word, added before its slot. */
void vliw_build_expectation(struct vliw_builder *builder, struct vliw_expectation expectation);

void vliw_build_fault(struct vliw_builder *builder, enum vliw_fault_kind kind, const char *format,
                      ...) PRINTF_LIKE(3);

/* False if memory ran out. */
bool vliw_build_finish(struct vliw_builder *builder);
