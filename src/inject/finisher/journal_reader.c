#include "inject/finisher/journal_reader.h"

#include "base/file.h"
#include "base/util.h"

#include <inttypes.h>

/* A cell is set to NULL once a chain has claimed it. */
ARRAY_TYPE(cell_list, const struct journal_cell *);

static bool add_cells(const struct message_header *message, struct cell_list *cells,
                      struct error *err)
{
    if (!cells || message->size % JOURNAL_ALIGNMENT != 0 ||
        message->key > message->size / sizeof(struct journal_cell) ||
        message->key + cells->count > JOURNAL_MAX_CELL_BYTES / sizeof(struct journal_cell))
        return fail(err, "it has more cells than there can be");
    const struct journal_cell *end = (const void *)span_end(message_content(message));
    for (const struct journal_cell *cell = end - message->key; cell < end; cell++)
        array_push(cells, cell);
    return !cells->failed || fail_memory(err);
}

/* `cells` is NULL within a chain. */
static bool add_messages(struct stored_journal *journal, struct span all, struct cell_list *cells,
                         struct error *err)
{
    for (size_t at = 0; at < all.size;) {
        const struct message_header *message = (const void *)(all.text + at);
        size_t rest = all.size - at;
        if (rest < sizeof *message ||
            round_up(message->size, JOURNAL_ALIGNMENT) > rest - sizeof *message)
            return fail(err, "a message ends early");
        bool has_cells = message->kind == MESSAGE_CELLS;
        struct span summed = has_cells ? (struct span){0} : message_content(message);
        if (journal_checksum(journal_sum((struct journal_sums){0}, summed), message) !=
            message->checksum)
            return fail(err, "message %" PRIu64 " has a wrong checksum", message->serial);
        if (has_cells ? !add_cells(message, cells, err)
                      : !(array_push(&journal->messages, message) || fail_memory(err)))
            return false;
        at += sizeof *message + round_up(message->size, JOURNAL_ALIGNMENT);
    }
    return true;
}

static bool add_chain(struct stored_journal *journal, struct cell_list *cells, size_t first,
                      struct error *err)
{
    size_t length = cells->items[first]->length;
    struct span chain = {journal->chains.data + journal->chains.size, length};
    for (size_t at = first; length > 0;) {
        const struct journal_cell *cell = at < cells->count ? cells->items[at] : NULL;
        if (!cell || (at != first && cell->length > 0))
            return fail(err, "the chain from cell %zu is broken", first);
        size_t size = min_u64(length, sizeof cell->bytes);
        buffer_append(&journal->chains, cell->bytes, size);
        length -= size;
        cells->items[at] = NULL;
        at = cell->next;
    }
    return add_messages(journal, chain, NULL, err) ||
           fail_at(err, "the chain from cell %zu", first);
}

static bool add_chains(struct stored_journal *journal, struct cell_list *cells, struct error *err)
{
    /* All at once, so that the messages never move. */
    if (!buffer_reserve(&journal->chains, (cells->count + 1) * sizeof(struct journal_cell)))
        return fail_memory(err);
    for (size_t i = 0; i < cells->count; i++) {
        if (cells->items[i] && !add_chain(journal, cells, i, err))
            return false;
    }
    return true;
}

static int in_order_of_serial(const void *left, const void *right)
{
    return compare_u64((*(const struct message_header *const *)left)->serial,
                       (*(const struct message_header *const *)right)->serial);
}

bool journal_read(const char *path, struct stored_journal *journal, struct error *err)
{
    const struct buffer *file = &journal->file;
    if (!file_read(path, JOURNAL_MAX_BYTES, &journal->file, err))
        return false;
    const struct journal_header *header = (const void *)file->data;
    if (file->size < sizeof *header ||
        memcmp(header->magic, JOURNAL_MAGIC, sizeof header->magic) != 0)
        return fail(err, "it does not start as a journal does");
    if (header->version != JOURNAL_VERSION)
        return fail(err, "it has version %u, and this release reads version %d", header->version,
                    JOURNAL_VERSION);
    if (header->length < sizeof *header || header->length > file->size)
        return fail(err, "it is cut off: it has %zu of %" PRIu64 " bytes", file->size,
                    header->length);

    struct cell_list cells = {0};
    struct span appended = span_between((const char *)(header + 1), file->data + header->length);
    bool ok = add_messages(journal, appended, &cells, err) && add_chains(journal, &cells, err);
    array_free(&cells);
    array_sort(&journal->messages, in_order_of_serial);
    return ok || fail_at(err, "it is damaged");
}
