/* From JSON fields to typed records and launches. A field that is absent gives 0. */
#pragma once

#include "base/array.h"
#include "base/json/value.h"
#include "trace/launch.h"

bool decode_record(struct fields fields, struct record *record, struct error *err);

/* Recovers what it can of the instruction's operands from `tma_transfer_info`. */
void decode_transfer(struct span info, struct record_tma *tma);

/* Start from all zeros. */
struct metadata {
    struct trace_launch launch;
    struct trace_kernel kernel;
    struct trace_instruction *instructions;
    struct span *sass_values; /* by opcode_id, as JSON */
    struct buffer strings;    /* never moves */
    ARRAY(const char *) frames;
};

bool decode_metadata(struct fields fields, struct metadata *metadata, struct error *err);
void metadata_free(struct metadata *metadata);
