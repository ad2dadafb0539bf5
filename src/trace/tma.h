/* Decodes tensor maps, the 128-byte descriptors of TMA transfers. */
#pragma once

#include "base/buffer.h"
#include "trace/record.h"

struct tensor_element {
    const char *name;
    unsigned id; /* its CUtensorMapDataType */
    unsigned bytes;
};

struct tensor_map {
    uint64_t address;
    unsigned rank;
    struct tensor_element element;
    unsigned interleave;
    unsigned swizzle;
    unsigned l2_promotion;
    bool fills_nan;
    uint64_t sizes[TMA_MAX_RANK];
    uint64_t strides[TMA_MAX_RANK - 1]; /* bytes, of every dimension but the first */
    uint64_t box[TMA_MAX_RANK];
    uint64_t element_strides[TMA_MAX_RANK];
};

struct tensor_map tensor_map_decode(const uint64_t *words);

/* Appends the JSON object that traces call `tma_transfer_info`. */
void tma_append_transfer_info(const struct record_tma *tma, struct buffer *json);

/* What a transfer moves, unless it is an im2col one. */
uint64_t tma_byte_count(const struct record_tma *tma);

/* The part of that which lies outside the tensor. */
uint64_t tma_bytes_outside(const struct record_tma *tma);
