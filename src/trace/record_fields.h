/* The fields of records, as JSON names them. The schema, the decoder and the Arrow columns expand
 * these lists. The NDJSON encoder is written out for speed, and a test holds it to them.
 *
 * A row has a field's name, whether a valid trace must have it, and its rule in schema_rules.c. A
 * NUMBER also names its member of struct record, and needs no other code to be read. */
#pragma once

/* clang-format off */
#define COMMON_FIELDS(NUMBER, OTHER) \
    NUMBER("active_mask",          OPTIONAL, hex32, active_mask) \
    OTHER("cta",                   REQUIRED, triple) \
    NUMBER("ctx",                  REQUIRED, hex64, context) \
    NUMBER("grid_launch_id",       REQUIRED, u64, launch_id) \
    NUMBER("opcode_id",            REQUIRED, u32, opcode_id) \
    NUMBER("pc",                   REQUIRED, hex32, pc) \
    OTHER("sass",                  OPTIONAL, string) \
    NUMBER("timestamp",            REQUIRED, u64, timestamp) \
    NUMBER("trace_index",          REQUIRED, u64, trace_index) \
    OTHER("type",                  REQUIRED, name) \
    NUMBER("warp",                 REQUIRED, u32, warp)

#define REGISTER_FIELDS(NUMBER, OTHER) \
    OTHER("regs",                  REQUIRED, registers) \
    OTHER("regs_indices",          OPTIONAL, register_numbers) \
    OTHER("uregs",                 OPTIONAL, uniforms) \
    OTHER("uregs_indices",         OPTIONAL, register_numbers)

/* All but `ipoint`, which older traces lack. */
#define ADDRESS_FIELDS(NUMBER, OTHER) \
    OTHER("addrs",                 REQUIRED, lanes64) \
    NUMBER("static_memory_space",  OPTIONAL, u8, memory.space) \
    OTHER("cluster_attribution",   OPTIONAL, attribution) \
    NUMBER("cluster_shared_mask",  OPTIONAL, hex32, memory.cluster_shared_mask) \
    NUMBER("issuer_cluster_rank",  OPTIONAL, u32, memory.issuer_rank) \
    OTHER("target_cluster_ranks",  OPTIONAL, lanes32)

#define VALUE_FIELDS(NUMBER, OTHER) \
    NUMBER("access_size",          REQUIRED, u8, memory.access_size) \
    OTHER("addrs",                 REQUIRED, lanes64) \
    OTHER("ipoint",                REQUIRED, ipoint) \
    OTHER("is_load",               REQUIRED, boolean) \
    NUMBER("mem_space",            REQUIRED, u8, memory.space) \
    OTHER("values",                REQUIRED, lane_values)

#define TMA_FIELDS(NUMBER, OTHER) \
    NUMBER("desc_addr",            OPTIONAL, hex64, tma.descriptor_address) \
    OTHER("desc_raw",              OPTIONAL, descriptor) \
    OTHER("tma_param_size",        OPTIONAL, u64) \
    OTHER("tma_transfer_info",     OPTIONAL, transfer)

#define TIME_FIELDS(NUMBER, OTHER) \
    NUMBER("gpu_cycles",           REQUIRED, u32, time.cycles) \
    NUMBER("gpu_ns",               REQUIRED, u64, time.nanoseconds) \
    NUMBER("sm",                   REQUIRED, u32, time.sm) \
    NUMBER("guard_mask",           REQUIRED, hex32, time.guard_mask) \
    NUMBER("probe_cycles",         OPTIONAL, u32, time.probe_cycles)
/* clang-format on */

#define SKIP_FIELD(...)
