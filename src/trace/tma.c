#include "trace/tma.h"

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
};

enum {
    STRIDE_UNIT = 16,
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

static const char *boolean(bool value)
{
    return value ? "true" : "false";
}

static void append_array(struct buffer *json, const char *key, const uint64_t *values,
                         unsigned count)
{
    buffer_printf(json, "\"%s\":[", key);
    for (unsigned i = 0; i < count; i++)
        buffer_printf(json, "%s%" PRIu64, i ? "," : "", values[i]);
    buffer_puts(json, "],");
}

static void append_shared_address(struct buffer *json, const char *key, uint32_t address)
{
    buffer_printf(json, "\"%s\":%u,\"%s_cluster_cta_id\":%u,\"%s_offset\":%u", key, address, key,
                  address >> CLUSTER_RANK_SHIFT, key, address & (BIT(CLUSTER_RANK_SHIFT) - 1));
}

static void append_shared_side(struct buffer *json, const char *key, const struct record_tma *tma)
{
    buffer_printf(json, "\"%s\":{", key);
    append_shared_address(json, "data_address", tma->shared_address);
    buffer_printf(json, ",\"is_mbar_valid\":%s", boolean(tma->is_load));
    if (tma->is_load) {
        buffer_putc(json, ',');
        append_shared_address(json, "mbar_address", tma->barrier_address);
    }
    buffer_puts(json, "},");
}

static void append_tiled(struct buffer *json, const struct tensor_map *map)
{
    buffer_puts(json, "\"tiled\":{");
    append_array(json, "box_dim", map->box, map->rank);
    buffer_printf(json, "\"data_type\":\"%s\",\"data_type_id\":%u,", map->element.name,
                  map->element.id);
    append_array(json, "element_strides", map->element_strides, map->rank);
    buffer_printf(json, "\"global_address\":\"0x%" PRIx64 "\",", map->address);
    append_array(json, "global_dim", map->sizes, map->rank);
    append_array(json, "global_strides", map->strides, map->rank - 1);
    buffer_printf(json, "\"interleave\":\"%s\",\"interleave_id\":%u,",
                  interleave_names[map->interleave], map->interleave);
    buffer_printf(json, "\"l2_promotion\":\"%s\",\"oob_fill\":\"%s\",\"rank\":%u,",
                  promotion_names[map->l2_promotion],
                  map->fills_nan ? "NAN_REQUEST_ZERO_FMA" : "NONE", map->rank);
    buffer_printf(json, "\"swizzle\":\"%s\",\"swizzle_id\":%u}", swizzle_names[map->swizzle],
                  map->swizzle);
}

static void append_tensor(struct buffer *json, const struct record_tma *tma,
                          const struct tensor_map *map, struct element_counts counts)
{
    buffer_puts(json, "\"tensor\":{\"coords\":[");
    for (unsigned i = 0; i < tma->rank; i++)
        buffer_printf(json, "%s%d", i ? "," : "", tma->coordinates[i]);
    buffer_printf(json, "],\"dim\":%u,", tma->rank);
    if (tma->is_im2col) {
        buffer_puts(json, "\"mode\":\"IM2COL\"},");
        return;
    }
    buffer_printf(json, "\"intended_transfer_count\":%" PRIu64 ",", counts.intended);
    buffer_printf(json, "\"mode\":\"TILED\",\"oob_transfer_count\":%" PRIu64 ",",
                  counts.intended - counts.in_bounds);
    append_tiled(json, map);
    buffer_puts(json, "},");
}

void tma_append_transfer_info(const struct record_tma *tma, struct buffer *json)
{
    struct tensor_map map = tensor_map_decode(tma->descriptor);
    struct element_counts counts = count_elements(&map, tma);
    const char *shared = tma->is_multicast ? "DISTRIBUTED_SHARED" : "SHARED";

    /* An im2col map has no box, so its counts are left out. */
    buffer_putc(json, '{');
    if (!tma->is_im2col)
        buffer_printf(json, "\"byte_count\":%" PRIu64 ",", counts.intended * map.element.bytes);
    if (tma->is_load)
        append_shared_side(json, "dst", tma);
    buffer_printf(json, "\"dst_memspace\":\"%s\",\"is_bulk\":true,\"is_multicast\":%s,",
                  tma->is_load ? shared : "GLOBAL", boolean(tma->is_multicast));
    buffer_printf(json, "\"is_prefetch\":false,\"is_tensor\":true,\"multicast_cta_mask\":%u,",
                  tma->multicast_mask);
    if (!tma->is_load)
        append_shared_side(json, "src", tma);
    buffer_printf(json, "\"src_memspace\":\"%s\",", tma->is_load ? "GLOBAL" : shared);
    append_tensor(json, tma, &map, counts);
    if (!tma->is_im2col)
        buffer_printf(json, "\"transfer_count\":%" PRIu64 ",", counts.intended);
    buffer_printf(json, "\"transfer_size\":%u}", map.element.bytes);
}
