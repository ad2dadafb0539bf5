/* What can be recorded. Each mode yields records of the type with the same name. */
#pragma once

#include <stdint.h>

#define MODES(X)                                                                                   \
    X(MODE_OPCODE, "opcode_only")                                                                  \
    X(MODE_REG, "reg_trace")                                                                       \
    X(MODE_MEM_ADDR, "mem_addr_trace")                                                             \
    X(MODE_MEM_VALUE, "mem_value_trace")                                                           \
    X(MODE_TMA, "tma_trace")                                                                       \
    X(MODE_DELAY, "random_delay")                                                                  \
    X(MODE_TIME, "gpu_time")                                                                       \
    X(MODE_RACE, "race_trace")                                                                     \
    X(MODE_OPERANDS, "operand_trace")                                                              \
    X(MODE_NAN, "nan_trace")

#define CATEGORIES(X)                                                                              \
    X(CATEGORY_MMA, "mma")                                                                         \
    X(CATEGORY_TMA, "tma")                                                                         \
    X(CATEGORY_SYNC, "sync")

/* The first four have the numbers that CUTRACER_TRACE_FORMAT accepts. */
#define TRACE_FORMATS(X)                                                                           \
    X(FORMAT_TEXT, "text")                                                                         \
    X(FORMAT_ZSTD, "zstd")                                                                         \
    X(FORMAT_NDJSON, "ndjson")                                                                     \
    X(FORMAT_CLP, "clp")                                                                           \
    X(FORMAT_NATIVE, "native")                                                                     \
    X(FORMAT_NONE, "none")

#define AS_ENUMERATOR(enumerator, name) enumerator,
#define AS_NAME(enumerator, name) name,

enum mode {
    MODES(AS_ENUMERATOR) MODE_COUNT
};

enum category {
    CATEGORIES(AS_ENUMERATOR) CATEGORY_COUNT
};

enum trace_format {
    TRACE_FORMATS(AS_ENUMERATOR) FORMAT_COUNT
};

/* Each list ends with NULL. */
extern const char *const mode_names[];
extern const char *const category_names[];
extern const char *const trace_format_names[];

/* Sets of modes or categories hold one bit for each member. */
#define BIT(member) (UINT32_C(1) << (member))

/* The modes whose events hold more than lane masks. */
#define VALUE_MODES (~(BIT(MODE_OPCODE) | BIT(MODE_DELAY)))

/* The modes whose records hold registers. */
#define REGISTER_MODES (BIT(MODE_REG) | BIT(MODE_RACE) | BIT(MODE_OPERANDS) | BIT(MODE_NAN))

/* The modes that CUTracer lacks, and so its formats too. */
#define NATIVE_MODES (BIT(MODE_TIME) | BIT(MODE_RACE) | BIT(MODE_OPERANDS) | BIT(MODE_NAN))
