/* What can be recorded. Each mode yields records of the type with the same name. */
#pragma once

#include <stdint.h>

/* What a mode's records hold besides their place and their lanes. Readers and writers of traces go
   by this, so a mode that reuses a payload needs no change to them. */
enum payload {
    PAYLOAD_NO_RECORD,
    PAYLOAD_EMPTY,
    PAYLOAD_REGISTERS,
    PAYLOAD_ADDRESSES,
    PAYLOAD_VALUES,
    PAYLOAD_TMA,
    PAYLOAD_TIME,
};

/* A row has a mode's enumerator, name, payload and probe (see probes/table.c). Traces store a
   mode's position, so a new row goes at the end of OWN_MODES. */
#define CUTRACER_MODES(X)                                                                          \
    X(MODE_OPCODE, "opcode_only", PAYLOAD_EMPTY, opcode_probe)                                     \
    X(MODE_REG, "reg_trace", PAYLOAD_REGISTERS, registers_probe)                                   \
    X(MODE_MEM_ADDR, "mem_addr_trace", PAYLOAD_ADDRESSES, address_probe)                           \
    X(MODE_MEM_VALUE, "mem_value_trace", PAYLOAD_VALUES, value_probe)                              \
    X(MODE_TMA, "tma_trace", PAYLOAD_TMA, tma_probe)                                               \
    X(MODE_DELAY, "random_delay", PAYLOAD_NO_RECORD, delay_probe)

#define OWN_MODES(X)                                                                               \
    X(MODE_TIME, "gpu_time", PAYLOAD_TIME, time_probe)                                             \
    X(MODE_RACE, "race_trace", PAYLOAD_REGISTERS, race_probe)                                      \
    X(MODE_OPERANDS, "operand_trace", PAYLOAD_REGISTERS, operands_probe)                           \
    X(MODE_NAN, "nan_trace", PAYLOAD_REGISTERS, nan_probe)                                         \
    X(MODE_NAN_STORE, "nan_store_trace", PAYLOAD_REGISTERS, nan_store_probe)                       \
    X(MODE_BOUNDS, "bounds_trace", PAYLOAD_REGISTERS, bounds_probe)

#define MODES(X) CUTRACER_MODES(X) OWN_MODES(X)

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

#define MODE_AS_ENUMERATOR(mode, name, payload, probe) mode,
#define AS_ENUMERATOR(enumerator, name) enumerator,
#define AS_NAME(enumerator, name) name,

enum mode {
    MODES(MODE_AS_ENUMERATOR) MODE_COUNT
};

enum category {
    CATEGORIES(AS_ENUMERATOR) CATEGORY_COUNT
};

enum trace_format {
    TRACE_FORMATS(AS_ENUMERATOR) FORMAT_COUNT
};

extern const enum payload mode_payloads[];

/* Each list ends with NULL. */
extern const char *const mode_names[];
extern const char *const category_names[];
extern const char *const trace_format_names[];

/* Sets of modes or categories hold one bit for each member. */
#define BIT(member) (UINT32_C(1) << (member))

// NOLINTBEGIN(bugprone-macro-parentheses)
#define OR_MODE(mode, name, payload, probe) | BIT(mode)
#define OR_MODE_WITH_VALUES(mode, name, payload, probe) | (payload > PAYLOAD_EMPTY ? BIT(mode) : 0)
#define OR_MODE_WITH_REGISTERS(mode, name, payload, probe)                                         \
    | (payload == PAYLOAD_REGISTERS ? BIT(mode) : 0)
// NOLINTEND(bugprone-macro-parentheses)

enum {
    VALUE_MODES = 0 MODES(OR_MODE_WITH_VALUES), /* their events hold more than lane masks */
    REGISTER_MODES = 0 MODES(OR_MODE_WITH_REGISTERS),
    NATIVE_MODES = 0 OWN_MODES(OR_MODE), /* CUTracer lacks them, and so do its formats */
};

/* Where `gpu_time` records are taken. */
enum time_point {
    TIME_AT_BLOCKS, /* each basic block's start, clock reads, and TMA and MMA instructions */
    TIME_AT_WAITS,  /* each instruction that can wait, and the one after it */
    TIME_AT_WRITES, /* stores, atomics, arrivals and TMA transfers */
    TIME_AT_SLICES, /* the fewest places from which a timeline can be drawn */
};

#define DEFAULT_TIME_POINTS (BIT(TIME_AT_BLOCKS) | BIT(TIME_AT_WAITS))
