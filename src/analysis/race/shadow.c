#include "analysis/race/shadow.h"

enum {
    PAGE_CELLS = 16,
    MAX_CELL_SPILLS = 64,
    MAX_SPILLS = 1 << 18,
};

struct cell *shadow_cell(struct shadow *shadow, uint64_t address)
{
    size_t cell_size = sizeof(struct cell) + shadow->depth * sizeof(struct access);
    uint64_t number = address / CELL_BYTES / PAGE_CELLS;
    struct recent_page *page = &shadow->recent[number % RECENT_PAGES];
    if (!page->cells || page->number != number) {
        *page = (struct recent_page){number,
                                     id_map_obtain(&shadow->pages, number, PAGE_CELLS * cell_size)};
        if (!page->cells)
            return NULL;
    }
    return (struct cell *)(page->cells + address / CELL_BYTES % PAGE_CELLS * cell_size);
}

static void spill(struct shadow *shadow, struct cell *cell, const struct access *access)
{
    size_t end = shadow->spills.count ? shadow->spills.count : 1;
    uint32_t index = shadow->free_spill ? shadow->free_spill : (uint32_t)end;
    if (cell->spilled_count == MAX_CELL_SPILLS || index == MAX_SPILLS ||
        !array_extend_to(&shadow->spills, index + 1)) {
        cell->forgotten_kinds |= access_kind(access);
        return;
    }
    shadow->free_spill = shadow->spills.items[index].next;
    shadow->spills.items[index] = (struct spill){*access, cell->spilled};
    cell->spilled = index;
    cell->spilled_count++;
    cell->spilled_kinds |= access_kind(access);
}

void shadow_drop_spill(struct shadow *shadow, struct cell *cell, uint32_t *link)
{
    uint32_t index = *link;
    *link = shadow->spills.items[index].next;
    shadow->spills.items[index].next = shadow->free_spill;
    shadow->free_spill = index;
    if (--cell->spilled_count == 0)
        cell->spilled_kinds = 0;
}

void shadow_remember(struct shadow *shadow, struct cell *cell, const struct access *access)
{
    if (cell->count == shadow->depth) {
        uint32_t victim = 0;
        while (victim < cell->count && cell->accesses[victim].writes)
            victim++;
        victim = victim < cell->count ? victim : 0;
        spill(shadow, cell, &cell->accesses[victim]);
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
    array_free(&shadow->spills);
    *shadow = (struct shadow){.depth = shadow->depth};
}
