/* What each tensor transfer moves, and the tiles that lie outside their tensor or are loaded twice.
 */
#include "analysis/tma/traffic.h"
#include "base/hash.h"
#include "base/util.h"
#include "code/operands.h"
#include "trace/tma.h"

#include <inttypes.h>

enum {
    MAX_LISTED_BARRIERS = 16,
};

/* The tensor transfers of one instruction. */
struct transfers {
    uint64_t count;
    uint64_t bytes;
    uint64_t bytes_outside;
    uint64_t wholly_outside;
    uint64_t repeats;
    uint64_t repeated_bytes;
    uint32_t repeats_what;
    uint32_t first_warp;
    struct record_tma first;
    unsigned barrier_count;
    uint32_t barriers[MAX_LISTED_BARRIERS]; /* the lowest, in rising order */
};

struct tile_key {
    uint64_t tensor; /* a hash of the map */
    int32_t coordinates[TMA_MAX_RANK];
    uint32_t cta;
};

void tma_tiles_start(struct traffic *traffic)
{
    traffic->instructions.item_size = sizeof(struct transfers);
    traffic->tiles.item_size = sizeof(uint32_t);
}

static void list_barrier(struct transfers *transfers, uint32_t offset)
{
    for (unsigned i = 0; i < transfers->barrier_count; i++) {
        uint32_t listed = transfers->barriers[i];
        if (listed == offset)
            return;
        transfers->barriers[i] = (uint32_t)min_u64(listed, offset);
        offset = (uint32_t)max_u64(listed, offset);
    }
    if (transfers->barrier_count < MAX_LISTED_BARRIERS)
        transfers->barriers[transfers->barrier_count++] = offset;
}

static void note_tile(struct traffic *traffic, struct transfers *transfers, uint32_t cta,
                      const struct record *record)
{
    const struct record_tma *tma = &record->tma;
    struct tile_key key = {fnv1a(FNV_BASIS, tma->descriptor, sizeof tma->descriptor), .cta = cta};
    memcpy(key.coordinates, tma->coordinates, sizeof key.coordinates);
    uint32_t *loader = item_for(traffic, &traffic->tiles, KEY_OF(key));
    if (loader && *loader == 0) {
        *loader = record->opcode_id + 1;
    } else if (loader) {
        transfers->repeats++;
        transfers->repeated_bytes += tma_byte_count(tma);
        keep_lowest(&transfers->repeats_what, *loader - 1);
    }
}

void tma_tiles_add(struct traffic *traffic, uint32_t cta, const struct record *record)
{
    const struct record_tma *tma = &record->tma;
    struct transfers *transfers =
        item_for(traffic, &traffic->instructions, KEY_OF(record->opcode_id));
    if (!transfers)
        return;
    if (transfers->count++ == 0 || record->warp < transfers->first_warp) {
        transfers->first = *tma;
        transfers->first_warp = record->warp;
    }
    if (tma->is_load)
        list_barrier(transfers, shared_offset(tma->barrier_address));
    if (tma->is_im2col)
        return;

    uint64_t bytes = tma_byte_count(tma), outside = tma_bytes_outside(tma);
    transfers->bytes += bytes;
    transfers->bytes_outside += outside;
    transfers->wholly_outside += outside == bytes;
    if (tma->is_load && outside < bytes)
        note_tile(traffic, transfers, cta, record);
}

static void describe_shape(struct finding *finding, const char *name, const uint64_t *sizes,
                           unsigned rank)
{
    for (unsigned i = 0; i < rank; i++)
        buffer_printf(&finding->message, "%s%" PRIu64, i ? " x " : "", sizes[i]);
    json_put_u64s(&finding->facts, name, sizes, rank);
}

static void describe_tensor(const struct transfers *transfers, struct finding *finding)
{
    struct tensor_map map = tensor_map_decode(transfers->first.descriptor);
    buffer_puts(&finding->message, " of a ");
    describe_shape(finding, "tile", map.box, map.rank);
    buffer_printf(&finding->message, " tile: %" PRIu64 " bytes, %" PRIu64 " out of bounds.\n",
                  transfers->bytes, transfers->bytes_outside);
    buffer_puts(&finding->message, "The tensor is ");
    describe_shape(finding, "tensor_shape", map.sizes, map.rank);
    buffer_printf(&finding->message, " of %s, at 0x%" PRIx64, map.element.name, map.address);
    json_put_format(&finding->facts, "tensor_address", "0x%" PRIx64, map.address);
    json_put_string(&finding->facts, "data_type", map.element.name);
    json_put_unsigned(&finding->facts, "bytes", transfers->bytes);
    json_put_unsigned(&finding->facts, "bytes_out_of_bounds", transfers->bytes_outside);
}

static void report_transfers(uint32_t id, const struct transfers *transfers,
                             struct findings *findings)
{
    const char *direction = transfers->first.is_load ? "load" : "store";
    struct finding *finding =
        findings_add(findings, "transfer", SEVERITY_NOTE, id, transfers->bytes);
    json_put_string(&finding->facts, "direction", direction);
    json_put_unsigned(&finding->facts, "transfers", transfers->count);
    buffer_printf(&finding->message, "%" PRIu64 " %s%s%s", transfers->count,
                  transfers->first.is_im2col ? "im2col " : "", direction,
                  plural_s(transfers->count));
    if (!transfers->first.is_im2col)
        describe_tensor(transfers, finding);

    for (unsigned i = 0; i < transfers->barrier_count; i++)
        buffer_printf(&finding->message, "%s 0x%x",
                      i ? "," : ".\nBarriers:", transfers->barriers[i]);
    buffer_putc(&finding->message, '.');
    json_put_u32s(&finding->facts, "barriers", transfers->barriers, transfers->barrier_count);
}

static void report_waste(uint32_t id, const struct transfers *transfers, struct findings *findings)
{
    if (transfers->wholly_outside > 0) {
        struct finding *finding = findings_add(findings, "outside_tensor", SEVERITY_WARNING, id,
                                               transfers->bytes_outside);
        json_put_unsigned(&finding->facts, "transfers", transfers->wholly_outside);
        buffer_printf(&finding->message,
                      "The whole tile lies outside the tensor in %" PRIu64 " of %" PRIu64
                      " transfers.",
                      transfers->wholly_outside, transfers->count);
    }
    if (transfers->repeats > 0) {
        struct finding *finding =
            findings_add(findings, "loaded_twice", SEVERITY_WARNING, id, transfers->repeated_bytes);
        json_put_unsigned(&finding->facts, "transfers", transfers->repeats);
        json_put_unsigned(&finding->facts, "bytes", transfers->repeated_bytes);
        buffer_printf(&finding->message,
                      "The block had already loaded the tile in %" PRIu64 " of %" PRIu64
                      " loads, which moved %" PRIu64 " bytes.",
                      transfers->repeats, transfers->count, transfers->repeated_bytes);
        finding_relate(finding, "first_load", transfers->repeats_what - 1);
    }
}

void tma_tiles_report(const struct traffic *traffic, struct findings *findings)
{
    for (size_t i = 0; i < traffic->instructions.count; i++) {
        uint32_t id;
        dictionary_copy_key(&traffic->instructions, i, &id);
        report_transfers(id, dictionary_item(&traffic->instructions, i), findings);
        report_waste(id, dictionary_item(&traffic->instructions, i), findings);
    }
}

void tma_tiles_free(struct traffic *traffic)
{
    dictionary_free(&traffic->instructions);
    dictionary_free(&traffic->tiles);
}
