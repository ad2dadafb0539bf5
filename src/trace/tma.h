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

enum {
    IM2COL_MIN_RANK = 3, /* channels, a side of the image, and the images */
};

/* An im2col transfer starts at its coordinates, and steps through each image's box by the element
   strides. The arrays are by dimension, and leave out the first and the last. */
struct im2col {
    uint64_t channels;
    uint64_t pixels;
    int64_t first[TMA_MAX_RANK];
    int64_t end[TMA_MAX_RANK];
    int64_t offsets[TMA_MAX_RANK]; /* added to each pixel's place */
};

/* `offsets` is a load's last register. False if the map has too few dimensions. */
bool im2col_decode(const struct record_tma *tma, uint64_t offsets, struct im2col *column);

/* Appends the JSON object that traces call `tma_transfer_info`. */
void tma_append_transfer_info(const struct record_tma *tma, struct buffer *json);

/* What a transfer moves, unless it is an im2col one. */
uint64_t tma_byte_count(const struct record_tma *tma);

/* The part of that which lies outside the tensor. */
uint64_t tma_bytes_outside(const struct record_tma *tma);
