/* The frozen, little-endian layout of native traces. See docs/reference/native-format.md. */
#pragma once

#include "trace/launch.h"

#define NATIVE_MAGIC "\211CUTRACE"

enum {
    NATIVE_MAGIC_SIZE = 8,
    NATIVE_VERSION = 1,
    NATIVE_MAX_CONTENT = 256 << 20, /* bytes in a chunk, before compression */
    NATIVE_MAX_REASON = 1024,
};

struct native_file_header {
    char magic[NATIVE_MAGIC_SIZE];
    uint32_t version;
    uint32_t header_size;       /* where the first chunk starts */
    uint32_t required_features; /* a reader refuses a bit that it does not know */
    uint32_t optional_features;
    uint64_t checksum; /* FNV-1a of the fields above */
};

enum native_kind {
    NATIVE_KIND_LAUNCH = 1,
    NATIVE_KIND_PLAN = 2,
    NATIVE_KIND_EVENTS = 3,
    NATIVE_KIND_LINES = 4,
    NATIVE_KIND_INCOMPLETE = 5,
    NATIVE_KIND_INDEX = 6,
    NATIVE_KIND_END = 7,
};

enum native_flag {
    NATIVE_SKIPPABLE = 1 << 0, /* by a reader that does not know the kind */
    NATIVE_DELTA = 1 << 1,     /* each word is stored less the word before it */
};

/* In `types`: lines of which nothing is known. The span's ranges then cover everything. */
#define NATIVE_OTHER_LINES BIT(31)

/* Bounds on the records of a chunk. All ranges are inclusive. */
struct native_span {
    uint64_t record_count;
    uint64_t first_index;
    uint64_t last_index;
    uint32_t first_warp;
    uint32_t last_warp;
    uint32_t types; /* BIT(enum mode) of each type that may occur */
    uint32_t reserved;
};

/* One zstd frame follows, unless `stored_size` is 0. */
struct native_chunk_header {
    uint32_t kind;
    uint32_t flags;
    uint32_t stored_size;
    uint32_t content_size;
    struct native_span span;
    uint64_t argument; /* events: their timestamp; end: the offset of the index, or 0 */
    uint64_t checksum; /* FNV-1a of the fields above */
};

struct native_index_entry {
    uint64_t offset;
    struct native_span span;
};

/* The instructions follow, and then the strings. */
struct native_launch {
    uint64_t context;
    uint64_t launch_id;
    uint64_t checksum;
    uint64_t address;
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t cluster[3];
    uint32_t cluster_source;
    uint32_t shared_dynamic;
    uint32_t shared_static;
    uint32_t registers;
    uint32_t sm_family;
    uint32_t modes;
    uint32_t categories;
    uint32_t instruction_count;
    uint32_t frame_count;
};

struct native_instruction {
    uint8_t binary[16];
    uint8_t registers[16];
    uint8_t uniforms[16];
    uint8_t register_count;
    uint8_t uniform_count;
    uint8_t has_sass;
    uint8_t reserved;
};

/* The sites, steps and values of the wire plan follow. */
struct native_plan {
    uint32_t site_count;
    uint32_t step_count;
    uint32_t value_count;
    uint32_t reserved;
};

_Static_assert(sizeof(struct native_file_header) == 32, "stored layout");
_Static_assert(sizeof(struct native_chunk_header) == 72, "stored layout");
_Static_assert(sizeof(struct native_index_entry) == 48, "stored layout");
_Static_assert(sizeof(struct native_launch) == 104, "stored layout");
_Static_assert(sizeof(struct native_instruction) == 52, "stored layout");
_Static_assert(sizeof(struct native_plan) == 16, "stored layout");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "stored layout");
_Static_assert(MODE_OPCODE == 0 && MODE_REG == 1 && MODE_MEM_ADDR == 2 && MODE_MEM_VALUE == 3 &&
                   MODE_TMA == 4 && MODE_DELAY == 5 && MODE_TIME == 6 && MODE_RACE == 7 &&
                   MODE_OPERANDS == 8 && MODE_NAN == 9 && MODE_NAN_STORE == 10 && MODE_BOUNDS == 11,
               "stored numbers");
