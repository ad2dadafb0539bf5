/* Turns the rows of the line table into ranges of code that can be searched. */
#include "cubin/lines.h"

#include "base/array.h"
#include "base/util.h"
#include "cubin/line_program.h"
#include "cubin/model.h"

#include <stdlib.h>

/* A run of code, with the place that it came from or the name of its function. */
struct range {
    const struct section *code;
    uint64_t start;
    uint64_t end;
    const void *value;
};

ARRAY_TYPE(ranges, struct range);

struct cubin_lines {
    struct source_place *places; /* one for each row */
    struct buffer file_names;
    struct ranges ranges; /* sorted */
};

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left;
    const struct range *b = right;
    if (a->code != b->code)
        return a->code < b->code ? -1 : 1;
    return compare_u64(a->start, b->start);
}

static bool sort_ranges(struct ranges *ranges, struct error *err)
{
    if (ranges->failed)
        return fail_memory(err);
    array_sort(ranges, compare_ranges);
    return true;
}

/* The value of the last range that starts at or before `offset`, if it reaches that far. */
static const void *find_value(const struct ranges *sorted, const struct section *code,
                              uint64_t offset)
{
    const struct range *ranges = sorted->items;
    const struct range wanted = {.code = code, .start = offset};
    size_t low = 0;
    for (size_t high = sorted->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_ranges(&ranges[middle], &wanted) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    const struct range *found = low > 0 ? &ranges[low - 1] : NULL;
    return found && found->code == code && offset < found->end ? found->value : NULL;
}

/* A callee in its kernel's section is named $KERNEL$CALLEE. */
static const char *own_name(const struct symbol *symbol)
{
    return symbol->name[0] == '$' ? strrchr(symbol->name, '$') + 1 : symbol->name;
}

static bool list_functions(const struct container *elf, struct ranges *names, struct error *err)
{
    for (size_t i = 0; i < elf->symbol_count; i++) {
        const struct symbol *symbol = &elf->symbols[i];
        if (!symbol->section || ELF64_ST_TYPE(symbol->entry.st_info) != STT_FUNC)
            continue;
        struct range range = {symbol->section, symbol->entry.st_value, UINT64_MAX,
                              own_name(symbol)};
        array_push(names, range);
    }
    return sort_ranges(names, err);
}

static bool index_rows(struct cubin_lines *lines, const struct line_rows *table,
                       const struct ranges *names, struct error *err)
{
    const struct line_row *rows = table->rows.items;
    size_t count = table->rows.count;
    lines->places = calloc(count + 1, sizeof *lines->places);
    if (!lines->places)
        return fail_memory(err);

    for (size_t i = 0; i < count; i++) {
        const struct line_row *row = &rows[i];
        const char *function = row->function;
        if (!function && row->code)
            function = find_value(names, row->code, row->address);
        lines->places[i] = (struct source_place){
            .file = row->file == LINE_NONE ? "" : lines->file_names.data + row->file,
            .line = row->line,
            .function = function ? function : "",
            .inlined_at = row->caller == LINE_NONE ? NULL : &lines->places[row->caller],
        };
        /* Callers come first at an address, so the last row there is the innermost. */
        if (!row->code || row->ends_sequence || row->file == LINE_NONE || i + 1 == count ||
            row[1].address <= row->address)
            continue;
        struct range range = {row->code, row->address, row[1].address, &lines->places[i]};
        array_push(&lines->ranges, range);
    }
    return sort_ranges(&lines->ranges, err);
}

struct cubin_lines *cubin_lines_read(const struct cubin *cubin, struct error *err)
{
    struct cubin_lines *lines = calloc(1, sizeof *lines);
    if (!lines) {
        (void)fail_memory(err);
        return NULL;
    }
    struct line_rows table = {0};
    struct ranges names = {0};
    bool ok = line_programs_run(&cubin->elf, &table, err);
    lines->file_names = table.file_names;
    ok = ok && list_functions(&cubin->elf, &names, err) && index_rows(lines, &table, &names, err);
    array_free(&names);
    array_free(&table.rows);
    if (ok)
        return lines;
    cubin_lines_free(lines);
    return NULL;
}

void cubin_lines_free(struct cubin_lines *lines)
{
    if (!lines)
        return;
    free(lines->places);
    buffer_free(&lines->file_names);
    array_free(&lines->ranges);
    free(lines);
}

const struct source_place *cubin_lines_find(const struct cubin_lines *lines,
                                            const struct cubin_function *function, uint32_t offset)
{
    return find_value(&lines->ranges, ((const struct function *)function)->text, offset);
}

bool cubin_has_lines(const struct cubin *cubin)
{
    for (size_t i = 0; i < cubin->elf.section_count; i++) {
        const struct section *section = &cubin->elf.sections[i];
        if (section->file_size > 0 && strcmp(section->name, ".debug_line") == 0)
            return true;
    }
    return false;
}
