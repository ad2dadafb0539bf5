#include "trace/schema_rules.h"

#include "trace/names.h"
#include "trace/record.h"
#include "trace/record_fields.h"

#include <limits.h>

/* clang-format off */
#define REQUIRED(name, rule) {{name, sizeof(name) - 1}, &(rule), true}
#define OPTIONAL(name, rule) {{name, sizeof(name) - 1}, &(rule), false}
#define LIST(rule, min, max) {SHAPE_ARRAY, .item = &(rule), .min_items = (min), .max_items = (max)}
#define CHOICE(...) {SHAPE_CHOICE, .choices = (const char *const[]){__VA_ARGS__, NULL}}
#define OBJECT(list) {SHAPE_OBJECT, .members = (list)}
#define AS_MEMBER(name, presence, rule) presence(name, rule),
#define AS_NUMBER(name, presence, rule, place) presence(name, rule),
#define MEMBERS(fields) fields(AS_NUMBER, AS_MEMBER)
#define RECORD(...) {MEMBERS(COMMON_FIELDS) __VA_ARGS__ {.rule = NULL}}
/* clang-format on */

static const struct rule u8 = {SHAPE_NUMBER, .max = UINT8_MAX};
static const struct rule u32 = {SHAPE_NUMBER, .max = UINT32_MAX};
static const struct rule u64 = {SHAPE_NUMBER, .max = UINT64_MAX};
static const struct rule i32 = {SHAPE_SIGNED, .max = UINT32_MAX};
static const struct rule hex32 = {SHAPE_HEX, .max = UINT32_MAX};
static const struct rule hex64 = {SHAPE_HEX, .max = UINT64_MAX};
static const struct rule word64 = {SHAPE_HEX_OR_NUMBER, .max = UINT64_MAX};
static const struct rule boolean = {.shape = SHAPE_BOOLEAN};
static const struct rule string = {.shape = SHAPE_STRING};
static const struct rule name = {.shape = SHAPE_NAME};
static const struct rule name_or_null = {SHAPE_NAME, .may_be_null = true};
static const struct rule strings = LIST(string, 0, INT_MAX);

static const struct rule triple = LIST(u32, 3, 3);
static const struct rule lanes32 = LIST(u32, WARP_LANES, WARP_LANES);
static const struct rule lanes64 = LIST(u64, WARP_LANES, WARP_LANES);
static const struct rule registers = LIST(lanes32, 0, RECORD_MAX_REGISTERS);
static const struct rule uniforms = LIST(u32, 0, RECORD_MAX_REGISTERS);
static const struct rule register_numbers = LIST(u8, 0, RECORD_MAX_REGISTERS);
static const struct rule lane_value = LIST(u32, 1, RECORD_MAX_VALUE_WORDS);
static const struct rule lane_values = LIST(lane_value, WARP_LANES, WARP_LANES);
static const struct rule ipoint = CHOICE("A", "B");
static const struct rule attribution = {SHAPE_CHOICE, .choices = cluster_attribution_names};

static const struct rule dimensions = LIST(u64, 0, TMA_MAX_RANK);
static const struct member tiled_members[] = {
    OPTIONAL("rank", u32),
    OPTIONAL("global_address", hex64),
    OPTIONAL("global_dim", dimensions),
    OPTIONAL("global_strides", dimensions),
    OPTIONAL("box_dim", dimensions),
    OPTIONAL("element_strides", dimensions),
    OPTIONAL("data_type", string),
    OPTIONAL("data_type_id", u32),
    OPTIONAL("interleave", string),
    OPTIONAL("interleave_id", u32),
    OPTIONAL("swizzle", string),
    OPTIONAL("swizzle_id", u32),
    OPTIONAL("l2_promotion", string),
    OPTIONAL("oob_fill", string),
    {.rule = NULL},
};
static const struct rule tiled = OBJECT(tiled_members);

static const struct rule coordinates = LIST(i32, 0, TMA_MAX_RANK);
static const struct member tensor_members[] = {
    OPTIONAL("dim", u32),
    OPTIONAL("mode", string),
    OPTIONAL("coords", coordinates),
    OPTIONAL("intended_transfer_count", u64),
    OPTIONAL("oob_transfer_count", u64),
    OPTIONAL("tiled", tiled),
    {.rule = NULL},
};
static const struct rule tensor = OBJECT(tensor_members);

static const struct member shared_side_members[] = {
    OPTIONAL("data_address", word64),
    OPTIONAL("data_address_offset", word64),
    OPTIONAL("data_address_cluster_cta_id", u32),
    OPTIONAL("is_mbar_valid", boolean),
    OPTIONAL("mbar_address", word64),
    OPTIONAL("mbar_address_offset", word64),
    OPTIONAL("mbar_address_cluster_cta_id", u32),
    {.rule = NULL},
};
static const struct rule shared_side = OBJECT(shared_side_members);

static const struct rule memory_space = CHOICE("GLOBAL", "SHARED", "DISTRIBUTED_SHARED");
static const struct member transfer_members[] = {
    OPTIONAL("is_bulk", boolean),
    OPTIONAL("is_tensor", boolean),
    OPTIONAL("is_prefetch", boolean),
    OPTIONAL("is_multicast", boolean),
    OPTIONAL("transfer_count", u64),
    OPTIONAL("transfer_size", u64),
    OPTIONAL("byte_count", u64),
    OPTIONAL("multicast_cta_mask", word64),
    OPTIONAL("src_memspace", memory_space),
    OPTIONAL("dst_memspace", memory_space),
    OPTIONAL("src", shared_side),
    OPTIONAL("dst", shared_side),
    OPTIONAL("tensor", tensor),
    {.rule = NULL},
};
static const struct rule transfer = OBJECT(transfer_members);

static const struct rule descriptor = LIST(word64, TMA_DESCRIPTOR_WORDS, TMA_DESCRIPTOR_WORDS);

static const struct member opcode_record[] = RECORD();
static const struct member register_record[] = RECORD(MEMBERS(REGISTER_FIELDS));
static const struct member old_address_record[] = RECORD(MEMBERS(ADDRESS_FIELDS));
static const struct member address_record[] =
    RECORD(MEMBERS(ADDRESS_FIELDS) AS_MEMBER("ipoint", REQUIRED, ipoint));
static const struct member value_record[] = RECORD(MEMBERS(VALUE_FIELDS));
static const struct member tma_record[] = RECORD(MEMBERS(TMA_FIELDS));
static const struct member time_record[] = RECORD(MEMBERS(TIME_FIELDS));

static const struct rule all_register_numbers = LIST(u8, 0, INT_MAX);
static const struct member instruction_members[] = {
    REQUIRED("sass", string),
    OPTIONAL("binary", string),
    OPTIONAL("regs", all_register_numbers),
    OPTIONAL("uregs", all_register_numbers),
    {.rule = NULL},
};
static const struct rule instruction = OBJECT(instruction_members);
static const struct rule instructions = {SHAPE_NUMBERED, .item = &instruction};

static const struct rule cluster_source = {SHAPE_CHOICE, .choices = cluster_source_names};
static const struct rule mode = {SHAPE_CHOICE, .choices = mode_names};
static const struct rule modes = LIST(mode, 0, INT_MAX);
static const struct rule category = {SHAPE_CHOICE, .choices = category_names};
static const struct rule categories = {
    SHAPE_ARRAY,
    .may_be_null = true,
    .item = &category,
    .max_items = CATEGORY_COUNT,
};

static const struct member metadata[] = {
    REQUIRED("type", name),
    REQUIRED("mangled_name", name),
    REQUIRED("unmangled_name", name),
    REQUIRED("kernel_checksum", name),
    REQUIRED("func_addr", hex64),
    REQUIRED("nregs", u32),
    REQUIRED("shmem_static", u32),
    REQUIRED("shmem_dynamic", u32),
    REQUIRED("grid", triple),
    REQUIRED("block", triple),
    OPTIONAL("sm_family", u32),
    OPTIONAL("cluster_dim", triple),
    OPTIONAL("cluster_size", u64),
    OPTIONAL("cluster_dim_source", cluster_source),
    OPTIONAL("instrument_modes", modes),
    OPTIONAL("instr_categories", categories),
    OPTIONAL("cubin_path", string),
    OPTIONAL("cpu_callstack", strings),
    OPTIONAL("cpu_callstack_source", name),
    OPTIONAL("instructions", instructions),
    {.rule = NULL},
};

static const struct member launch_event[] = {
    REQUIRED("type", name),
    REQUIRED("kernel_launch_id", u64),
    REQUIRED("kernel_name", name),
    REQUIRED("kernel_checksum", string),
    REQUIRED("grid", triple),
    REQUIRED("block", triple),
    REQUIRED("nregs", u32),
    REQUIRED("shmem", u64),
    REQUIRED("stream_id", u64),
    OPTIONAL("callstack_id", name_or_null),
    OPTIONAL("cpu_callstack", strings),
    OPTIONAL("cpu_callstack_source", name),
    OPTIONAL("caller", string), /* in the output of `query` */
    {.rule = NULL},
};

static const struct member callstack[] = {
    REQUIRED("type", name),
    REQUIRED("callstack_id", name),
    REQUIRED("frames", strings),
    REQUIRED("source", name),
    {.rule = NULL},
};

#define MEMBERS_OF_PAYLOAD_EMPTY opcode_record
#define MEMBERS_OF_PAYLOAD_REGISTERS register_record
#define MEMBERS_OF_PAYLOAD_ADDRESSES address_record
#define MEMBERS_OF_PAYLOAD_VALUES value_record
#define MEMBERS_OF_PAYLOAD_TMA tma_record
#define MEMBERS_OF_PAYLOAD_TIME time_record
#define AS_LINE_TYPE(mode, name, payload, probe) {name, MEMBERS_OF_##payload},

const struct line_type line_types[] = {
    {"reg_trace", register_record},     {"opcode_only", opcode_record},
    {"mem_addr_trace", address_record}, {"mem_value_trace", value_record},
    {"tma_trace", tma_record},          {OLD_ADDRESS_TYPE, old_address_record},
    {"kernel_metadata", metadata},      {"kernel_launch", launch_event},
    {"callstack_def", callstack},       OWN_MODES(AS_LINE_TYPE){0},
};
