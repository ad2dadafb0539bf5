#include "delays/point_source.h"

#include "base/file.h"
#include "base/span.h"
#include "cubin/lines.h"
#include "probes/delay/match.h"

#include <fts.h>

enum {
    DEEPEST_CUBIN = 4, /* in an earlier run, a rank and a process */
};

struct search {
    struct delay_entries wanted; /* just one */
    uint32_t pc;
    struct buffer *lines;
    bool is_exact; /* `lines` are from the very code that the entry was made for */
};

static void take_places(struct search *search, const struct cubin *cubin,
                        const struct cubin_function *function)
{
    struct error ignored;
    struct cubin_lines *table = cubin_lines_read(cubin, &ignored);
    const struct source_place *place = table ? cubin_lines_find(table, function, search->pc) : NULL;
    search->lines->size = 0;
    for (; place; place = place->inlined_at)
        buffer_printf(search->lines, "%s:%u\n", place->file, place->line);
    search->is_exact = search->wanted.items->checksum == delay_checksum(function);
    cubin_lines_free(table);
}

static void search_cubin(struct search *search, const char *path)
{
    struct error ignored;
    struct buffer image = {0};
    struct buffer mismatch = {0};
    struct cubin *cubin = file_read(path, CUBIN_SIZE_LIMIT, &image, &ignored)
                              ? cubin_parse(image.data, image.size, &ignored)
                              : NULL;
    const struct sass_arch *arch = cubin ? sass_arch_find(cubin_sm(cubin)) : NULL;
    for (size_t i = 0; arch && !search->is_exact && i < cubin_function_count(cubin); i++) {
        const struct cubin_function *function = cubin_function_at(cubin, i);
        if (delay_match(&search->wanted, arch, function, &mismatch))
            take_places(search, cubin, function);
    }
    cubin_free(cubin);
    buffer_free(&mismatch);
    buffer_free(&image);
}

void point_source_find(const char *folder, const struct delay_entry *entry, uint32_t pc,
                       struct buffer *lines)
{
    struct delay_entry wanted = *entry;
    struct search search = {{&wanted, 1}, pc, lines, false};
    FTS *tree = fts_open((char *[]){(char *)folder, NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!tree)
        return;
    for (FTSENT *file; !search.is_exact && (file = fts_read(tree));) {
        if (file->fts_level >= DEEPEST_CUBIN)
            fts_set(tree, file, FTS_SKIP);
        if (file->fts_info == FTS_F && span_ends_with(span_of(file->fts_name), ".cubin"))
            search_cubin(&search, file->fts_path);
    }
    fts_close(tree);
}
