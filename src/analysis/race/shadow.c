#include "analysis/race/shadow.h"

enum {
    PAGE_CELLS = 16,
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

void shadow_free(struct shadow *shadow)
{
    id_map_free_values(&shadow->pages);
    for (size_t i = 0; i < shadow->crowds.count; i++)
        array_free(&shadow->crowds.items[i].accesses);
    array_free(&shadow->crowds);
    *shadow = (struct shadow){.depth = shadow->depth};
}
