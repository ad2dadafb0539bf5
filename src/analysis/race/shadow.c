#include "analysis/race/shadow.h"

enum {
    PAGE_CELLS = 16,
};

struct cell *shadow_cell(struct shadow *shadow, uint64_t address)
{
    size_t cell_size = sizeof(struct cell) + shadow->depth * sizeof(struct access);
    uint64_t number = address / CELL_BYTES / PAGE_CELLS;
    if (!shadow->latest_page || shadow->latest_number != number) {
        shadow->latest_page = id_map_obtain(&shadow->pages, number, PAGE_CELLS * cell_size);
        if (!shadow->latest_page)
            return NULL;
        shadow->latest_number = number;
    }
    return (struct cell *)(shadow->latest_page + address / CELL_BYTES % PAGE_CELLS * cell_size);
}

void shadow_remember(const struct shadow *shadow, struct cell *cell, const struct access *access)
{
    if (cell->count == shadow->depth) {
        uint32_t victim = 0;
        while (victim < cell->count && cell->accesses[victim].writes)
            victim++;
        victim = victim < cell->count ? victim : 0;
        for (cell->count--; victim < cell->count; victim++)
            cell->accesses[victim] = cell->accesses[victim + 1];
    }
    cell->accesses[cell->count++] = *access;
}

bool shadow_has_write(const struct shadow *shadow, uint64_t first, uint64_t end)
{
    size_t cell_size = sizeof(struct cell) + shadow->depth * sizeof(struct access);
    for (size_t slot = 0; slot < shadow->pages.capacity; slot++) {
        const char *page = shadow->pages.slots[slot].value;
        for (size_t i = 0; page && i < PAGE_CELLS; i++) {
            uint64_t address = (shadow->pages.slots[slot].key * PAGE_CELLS + i) * CELL_BYTES;
            if (address + CELL_BYTES <= first || address >= end)
                continue;
            const struct cell *cell = (const struct cell *)(page + i * cell_size);
            for (uint32_t k = 0; k < cell->count; k++) {
                if (cell->accesses[k].writes)
                    return true;
            }
        }
    }
    return false;
}

void shadow_free(struct shadow *shadow)
{
    id_map_free_values(&shadow->pages);
    *shadow = (struct shadow){.depth = shadow->depth};
}
