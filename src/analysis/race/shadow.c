#include "analysis/race/shadow.h"

#include "trace/record.h"

bool shadow_start_line(struct shadow *shadow, uint64_t address, const struct access *access,
                       unsigned lane_bytes, const uint8_t *data)
{
    struct line *line = shadow_line(shadow, address);
    if (!line || line->cells || line->first.bytes || (data && !(line->data = malloc(LINE_BYTES))))
        return false;
    if (data)
        memcpy(line->data, data, LINE_BYTES);
    line->first = *access;
    line->first.bytes = UINT16_MAX;
    line->first.epoch = data ? 0 : NO_EPOCH;
    line->lane_bytes = (uint8_t)lane_bytes;
    return true;
}

static void fill_cell(struct cell *cell, const struct line *line, unsigned offset)
{
    cell->count = 1;
    cell->accesses[0] = line->first;
    if (line->first.writes && !line->first.is_atomic) {
        cell->written = line->data ? UINT16_MAX : 0;
        cell->epoch = !line->data;
    }
    if (!line->lane_bytes)
        return;
    unsigned lane = (unsigned)__builtin_ctz(line->first.lanes) + offset / line->lane_bytes;
    cell->accesses[0].lanes = (BIT(CELL_BYTES / line->lane_bytes) - 1) << lane;
    if (!line->data)
        return;
    memcpy(cell->stored, line->data + offset, CELL_BYTES);
    cell_note_writers(cell, lane, line->lane_bytes);
}

char *line_expand(const struct shadow *shadow, struct line *line)
{
    size_t size = shadow_cell_size(shadow);
    line->cells = calloc(LINE_BYTES / CELL_BYTES, size);
    for (unsigned i = 0; line->cells && line->first.bytes && i < LINE_BYTES / CELL_BYTES; i++)
        fill_cell((struct cell *)(line->cells + i * size), line, i * CELL_BYTES);
    free(line->data);
    line->data = NULL;
    return line->cells;
}

void shadow_free(struct shadow *shadow)
{
    for (size_t slot = 0; slot < shadow->pages.capacity; slot++) {
        struct line *lines = shadow->pages.slots[slot].value;
        for (unsigned i = 0; lines && i < PAGE_LINES; i++) {
            free(lines[i].cells);
            free(lines[i].data);
        }
    }
    id_map_free_values(&shadow->pages);
    for (size_t i = 0; i < shadow->crowds.count; i++)
        array_free(&shadow->crowds.items[i].accesses);
    array_free(&shadow->crowds);
}
