/* An entry is a header, the code, and the text. The code's hash only names the file: the code
   itself is compared, so that a collision is just a miss. */
#include "sass/listing_cache.h"

#include "base/file.h"
#include "base/hash.h"
#include "sass/tables/form.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_LINE_BYTES = 256,
};

struct header {
    char magic[8];
    uint64_t text_hash;
};

static const char magic[8] = "CUTLIST1";

static bool append_folder(struct buffer *path)
{
    if (!file_append_cache_folder(path))
        return false;
    buffer_puts(path, "/listings-1");
    return !path->failed;
}

static const char *append_name(struct buffer *path, const struct sass_arch *arch,
                               const struct sass_word *code, size_t count)
{
    uint64_t hash = fnv1a(FNV_BASIS, code, count * sizeof *code);
    buffer_printf(path, "/sm%u-%016" PRIx64, arch->sm, hash);
    return buffer_string(path);
}

static bool take_text(const struct buffer *entry, const struct sass_word *code, size_t count,
                      struct buffer *text)
{
    struct header header;
    size_t text_at = sizeof header + count * sizeof *code;
    if (entry->size < text_at)
        return false;
    memcpy(&header, entry->data, sizeof header);
    if (memcmp(header.magic, magic, sizeof magic) != 0 ||
        memcmp(entry->data + sizeof header, code, count * sizeof *code) != 0 ||
        header.text_hash != fnv1a(FNV_BASIS, entry->data + text_at, entry->size - text_at))
        return false;
    buffer_append(text, entry->data + text_at, entry->size - text_at);
    return true;
}

bool listing_cache_load(const struct sass_arch *arch, const struct sass_word *code, size_t count,
                        struct buffer *text)
{
    struct buffer path = {0};
    struct buffer entry = {0};
    struct error ignored;
    size_t limit = sizeof(struct header) + count * (sizeof *code + MAX_LINE_BYTES);
    bool found = append_folder(&path) &&
                 file_read(append_name(&path, arch, code, count), limit, &entry, &ignored) &&
                 take_text(&entry, code, count, text);
    buffer_free(&entry);
    buffer_free(&path);
    return found;
}

void listing_cache_store(const struct sass_arch *arch, const struct sass_word *code, size_t count,
                         const struct buffer *text)
{
    struct header header = {.text_hash = fnv1a(FNV_BASIS, text->data, text->size)};
    memcpy(header.magic, magic, sizeof magic);
    struct buffer entry = {0};
    buffer_append(&entry, &header, sizeof header);
    buffer_append(&entry, code, count * sizeof *code);
    buffer_append(&entry, text->data, text->size);

    struct buffer path = {0};
    struct error ignored;
    if (!entry.failed && append_folder(&path) && file_make_folders(buffer_string(&path), &ignored))
        file_replace(append_name(&path, arch, code, count), entry.data, entry.size, &ignored);
    buffer_free(&path);
    buffer_free(&entry);
}
