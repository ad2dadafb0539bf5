#include "trace/tma.h"

#include "base/json/writer.h"
#include "base/util.h"

#include <inttypes.h>

/* Bit positions in a tensor map, found on sm_90 by varying the arguments of
   cuTensorMapEncodeTiled. Sizes and counts are stored less one. */
enum {
    MAP_RANK = 68,
    MAP_ELEMENT = 71,
    MAP_INTERLEAVE = 75,
    MAP_SWIZZLE = 77,
    MAP_FILLS_NAN = 79,
    MAP_IS_TF32 = 80,
    MAP_L2_PROMOTION = 81,
    MAP_STRIDES = 96,       /* 32 bits each, in units of 16 bytes */
    MAP_STRIDES_HIGH = 224, /* 4 more bits each */
    MAP_SIZES = 256,
    MAP_ELEMENT_STRIDES = 416,
    MAP_BOX = 440,
    /* From cuTensorMapEncodeIm2col. The first side of the box counts a pixel's channels. */
    MAP_LOWER_CORNER = 448,
    MAP_UPPER_CORNER = 464,
    MAP_PIXELS = 480,
};

enum {
    STRIDE_UNIT = 16,
    CORNER_BITS = 16, /* shared out among the dimensions of an image */
};

/* By the code in the map. */
static const struct tensor_element elements[16] = {
    {"UINT8", 0, 1},        {"UINT16", 1, 2},  {"UINT32", 2, 4},   {"INT32", 3, 4},
    {"UINT64", 4, 8},       {"INT64", 5, 8},   {"FLOAT16", 6, 2},  {"FLOAT32", 7, 4},
    {"FLOAT32_FTZ", 10, 4}, {"FLOAT64", 8, 8}, {"BFLOAT16", 9, 2},
};
static const struct tensor_element tf32_elements[16] = {
    [7] = {"TFLOAT32", 11, 4},
    [8] = {"TFLOAT32_FTZ", 12, 4},
};
static const char *const interleave_names[] = {"NONE", "16B", "32B", "UNKNOWN"};
static const char *const swizzle_names[] = {"NONE", "32B", "64B", "128B"};
static const char *const promotion_names[] = {"NONE", "L2_64B", "L2_128B", "L2_256B"};

static uint64_t bits(const uint64_t *words, unsigned first, unsigned width)
{
    return words[first / 64] >> (first % 64) & UINT64_MAX >> (64 - width);
}

struct tensor_map tensor_map_decode(const uint64_t *words)
{
    const struct tensor_element *table = bits(words, MAP_IS_TF32, 1) ? tf32_elements : elements;
    struct tensor_map map = {
        .address = words[0],
        .rank = (unsigned)min_u64(bits(words, MAP_RANK, 3) + 1, TMA_MAX_RANK),
        .element = table[bits(words, MAP_ELEMENT, 4)],
        .interleave = (unsigned)bits(words, MAP_INTERLEAVE, 2),
        .swizzle = (unsigned)bits(words, MAP_SWIZZLE, 2),
        .l2_promotion = (unsigned)bits(words, MAP_L2_PROMOTION, 2),
        .fills_nan = bits(words, MAP_FILLS_NAN, 1),
    };
    if (!map.element.name)
        map.element.name = "UNKNOWN";
    for (unsigned i = 0; i < map.rank; i++) {
        map.sizes[i] = bits(words, MAP_SIZES + 32 * i, 32) + 1;
        map.box[i] = bits(words, MAP_BOX + 8 * i, 8) + 1;
        map.element_strides[i] = bits(words, MAP_ELEMENT_STRIDES + 3 * i, 3) + 1;
    }
    for (unsigned i = 0; i + 1 < map.rank; i++) {
        uint64_t high = bits(words, MAP_STRIDES_HIGH + 4 * i, 4);
        map.strides[i] = (high << 32 | bits(words, MAP_STRIDES + 32 * i, 32)) * STRIDE_UNIT;
    }
    return map;
}

static int64_t signed_bits(const uint64_t *words, unsigned first, unsigned width)
{
    uint64_t sign = UINT64_C(1) << (width - 1);
    return (int64_t)(bits(words, first, width) ^ sign) - (int64_t)sign;
}

bool im2col_decode(const struct record_tma *tma, uint64_t offsets, struct im2col *column)
{
    struct tensor_map map = tensor_map_decode(tma->descriptor);
    if (map.rank < IM2COL_MIN_RANK)
        return false;
    *column = (struct im2col){.channels = map.box[0],
                              .pixels = bits(tma->descriptor, MAP_PIXELS, 10) + 1};
    unsigned width = CORNER_BITS / (map.rank - 2);
    for (unsigned axis = 1, at = 0; axis + 1 < map.rank; axis++, at += width) {
        column->first[axis] = signed_bits(tma->descriptor, MAP_LOWER_CORNER + at, width);
        column->end[axis] =
            (int64_t)map.sizes[axis] + signed_bits(tma->descriptor, MAP_UPPER_CORNER + at, width);
        column->offsets[axis] = (int64_t)bits(&offsets, at, width);
    }
    return true;
}

struct element_counts {
    uint64_t intended;
    uint64_t in_bounds;
};

static struct element_counts count_box(const struct tensor_map *map, const int32_t *origin)
{
    struct element_counts counts = {1, 1};
    for (unsigned i = 0; i < map->rank; i++) {
        uint64_t in_bounds = 0;
        for (uint64_t step = 0; step < map->box[i]; step += map->element_strides[i]) {
            int64_t at = origin[i] + (int64_t)step;
            in_bounds += at >= 0 && (uint64_t)at < map->sizes[i];
        }
        counts.intended *= divide_up(map->box[i], map->element_strides[i]);
        counts.in_bounds *= in_bounds;
    }
    return counts;
}

static struct element_counts count_elements(const struct tensor_map *map,
                                            const struct record_tma *tma)
{
    if (map->rank != 2 || tma->rank != TMA_GATHER_COORDINATES)
        return count_box(map, tma->coordinates);
    struct element_counts counts = {0, 0};
    for (unsigned i = 1; i < TMA_GATHER_COORDINATES; i++) {
        struct element_counts row =
            count_box(map, (int32_t[TMA_MAX_RANK]){tma->coordinates[0], tma->coordinates[i]});
        counts.intended += row.intended;
        counts.in_bounds += row.in_bounds;
    }
    return counts;
}

uint64_t tma_byte_count(const struct record_tma *tma)
{
    struct tensor_map map = tensor_map_decode(tma->descriptor);
    return count_elements(&map, tma).intended * map.element.bytes;
}

uint64_t tma_bytes_outside(const struct record_tma *tma)
{
    struct tensor_map map = tensor_map_decode(tma->descriptor);
    struct element_counts counts = count_elements(&map, tma);
    return (counts.intended - counts.in_bounds) * map.element.bytes;
}

static void put_shared_address(struct buffer *json, const char *const keys[3], uint32_t address)
{
    json_put_unsigned(json, keys[0], address);
    json_put_unsigned(json, keys[1], address >> CLUSTER_RANK_SHIFT);
    json_put_unsigned(json, keys[2], address & (BIT(CLUSTER_RANK_SHIFT) - 1));
}

#define ADDRESS_KEYS(name) ((const char *const[]){name, name "_cluster_cta_id", name "_offset"})

static void put_shared_side(struct buffer *json, const char *key, const struct record_tma *tma)
{
    json_open_object(json, key);
    put_shared_address(json, ADDRESS_KEYS("data_address"), tma->shared_address);
    json_put_bool(json, "is_mbar_valid", tma->is_load);
    if (tma->is_load)
        put_shared_address(json, ADDRESS_KEYS("mbar_address"), tma->barrier_address);
    json_close_object(json);
}

static void put_tiled(struct buffer *json, const struct tensor_map *map)
{
    json_open_object(json, "tiled");
    json_put_u64s(json, "box_dim", map->box, map->rank);
    json_put_string(json, "data_type", map->element.name);
    json_put_unsigned(json, "data_type_id", map->element.id);
    json_put_u64s(json, "element_strides", map->element_strides, map->rank);
    json_put_format(json, "global_address", "0x%" PRIx64, map->address);
    json_put_u64s(json, "global_dim", map->sizes, map->rank);
    json_put_u64s(json, "global_strides", map->strides, map->rank - 1);
    json_put_string(json, "interleave", interleave_names[map->interleave]);
    json_put_unsigned(json, "interleave_id", map->interleave);
    json_put_string(json, "l2_promotion", promotion_names[map->l2_promotion]);
    json_put_string(json, "oob_fill", map->fills_nan ? "NAN_REQUEST_ZERO_FMA" : "NONE");
    json_put_unsigned(json, "rank", map->rank);
    json_put_string(json, "swizzle", swizzle_names[map->swizzle]);
    json_put_unsigned(json, "swizzle_id", map->swizzle);
    json_close_object(json);
}

static void put_tensor(struct buffer *json, const struct record_tma *tma,
                       const struct tensor_map *map, struct element_counts counts)
{
    json_open_object(json, "tensor");
    json_open_array(json, "coords");
    for (unsigned i = 0; i < tma->rank; i++)
        json_put_signed(json, NULL, tma->coordinates[i]);
    json_close_array(json);
    json_put_unsigned(json, "dim", tma->rank);
    if (tma->is_im2col) {
        json_put_string(json, "mode", "IM2COL");
    } else {
        json_put_unsigned(json, "intended_transfer_count", counts.intended);
        json_put_string(json, "mode", "TILED");
        json_put_unsigned(json, "oob_transfer_count", counts.intended - counts.in_bounds);
        put_tiled(json, map);
    }
    json_close_object(json);
}

void tma_append_transfer_info(const struct record_tma *tma, struct buffer *json)
{
    struct tensor_map map = tensor_map_decode(tma->descriptor);
    struct element_counts counts = count_elements(&map, tma);
    const char *shared = tma->is_multicast ? "DISTRIBUTED_SHARED" : "SHARED";

    /* An im2col map has no box, so its counts are left out. */
    json_open_object(json, NULL);
    if (!tma->is_im2col)
        json_put_unsigned(json, "byte_count", counts.intended * map.element.bytes);
    if (tma->is_load)
        put_shared_side(json, "dst", tma);
    json_put_string(json, "dst_memspace", tma->is_load ? shared : "GLOBAL");
    json_put_bool(json, "is_bulk", true);
    json_put_bool(json, "is_multicast", tma->is_multicast);
    json_put_bool(json, "is_prefetch", false);
    json_put_bool(json, "is_tensor", true);
    json_put_unsigned(json, "multicast_cta_mask", tma->multicast_mask);
    if (!tma->is_load)
        put_shared_side(json, "src", tma);
    json_put_string(json, "src_memspace", tma->is_load ? "GLOBAL" : shared);
    put_tensor(json, tma, &map, counts);
    if (!tma->is_im2col)
        json_put_unsigned(json, "transfer_count", counts.intended);
    json_put_unsigned(json, "transfer_size", map.element.bytes);
    json_close_object(json);
}
