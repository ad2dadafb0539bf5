/* An entry is a header, the code, and the text. The code's hash only names the file: the code
   itself is compared, so that a collision is just a miss. */
#include "sass/listing_cache.h"

#include "base/array.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/util.h"
#include "sass/tables/form.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_LINE_BYTES = 256,
    MAX_CACHE_BYTES = 256 << 20,
    /* A process trims the cache when it adds its first entry, and again after so many bytes. */
    TRIM_STEP = MAX_CACHE_BYTES / 16,
    BLOCK_BYTES = 4096,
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
    if (found)
        utimensat(AT_FDCWD, path.data, NULL, 0); /* what is in use is dropped last */
    buffer_give_back(&entry);
    buffer_free(&path);
    return found;
}

struct stored_entry {
    char name[64];
    time_t used;
    uint64_t size;
};

ARRAY_TYPE(entry_list, struct stored_entry);

static int compare_newest_first(const void *left, const void *right)
{
    const struct stored_entry *a = left;
    const struct stored_entry *b = right;
    return (a->used < b->used) - (a->used > b->used);
}

static void list_entries(DIR *folder, struct entry_list *list)
{
    for (const struct dirent *found; (found = readdir(folder));) {
        struct stored_entry entry;
        struct stat status;
        size_t size = strlen(found->d_name) + 1;
        if (strncmp(found->d_name, "sm", 2) != 0 || size > sizeof entry.name ||
            fstatat(dirfd(folder), found->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        memcpy(entry.name, found->d_name, size);
        entry.used = status.st_mtime;
        entry.size = round_up((uint64_t)status.st_size, BLOCK_BYTES);
        array_push(list, entry);
    }
}

/* Keeps the entries that were used last, and leaves room for what is added before the next trim. */
static void trim(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    struct entry_list list = {0};
    list_entries(folder, &list);
    struct stored_entry *entries = list.items;
    size_t count = list.count;
    array_sort(&list, compare_newest_first);
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        total += entries[i].size;
        if (total > MAX_CACHE_BYTES - TRIM_STEP)
            unlinkat(dirfd(folder), entries[i].name, 0);
    }
    array_free(&list);
    closedir(folder);
}

static bool is_time_to_trim(size_t entry_size)
{
    static _Atomic uint64_t stored;
    uint64_t size = round_up(entry_size, BLOCK_BYTES);
    uint64_t before = atomic_fetch_add(&stored, size);
    return before == 0 || before / TRIM_STEP != (before + size) / TRIM_STEP;
}

void listing_cache_store(const struct sass_arch *arch, const struct sass_word *code, size_t count,
                         const struct buffer *text)
{
    struct header header = {.text_hash = fnv1a(FNV_BASIS, text->data, text->size)};
    memcpy(header.magic, magic, sizeof magic);
    struct buffer entry = {0};
    buffer_reserve(&entry, sizeof header + count * sizeof *code + text->size);
    buffer_append(&entry, &header, sizeof header);
    buffer_append(&entry, code, count * sizeof *code);
    buffer_append(&entry, text->data, text->size);

    struct buffer path = {0};
    struct error ignored;
    if (!entry.failed && append_folder(&path) &&
        file_make_folders(buffer_string(&path), &ignored)) {
        if (is_time_to_trim(entry.size))
            trim(path.data);
        file_replace(append_name(&path, arch, code, count), entry.data, entry.size, &ignored);
    }
    buffer_free(&path);
    buffer_give_back(&entry);
}
