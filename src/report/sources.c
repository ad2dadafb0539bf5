#include "report/sources.h"

#include "base/file.h"
#include "base/json/members.h"
#include "base/util.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum {
    MAX_SOURCE_BYTES = 8 << 20,
};

static const char *const source_suffixes[] = {
    ".cu", ".cuh", ".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".inl", ".ptx", ".py",
};

bool sources_add_root(struct sources *sources, const char *folder, struct error *err)
{
    char *root = realpath(folder, NULL);
    if (!root)
        return fail(err, "%s: %s", folder, strerror(errno));
    root[strcmp(root, "/") == 0 ? 0 : strlen(root)] = '\0';
    if (array_push(&sources->roots, root))
        return true;
    free(root);
    return fail_memory(err);
}

/* It judges the real path, so that no link or ".." leads out. */
static bool is_source_below(const char *root, const char *path, struct source_file *file)
{
    if (!realpath(path, file->path))
        return false;
    struct span rest = span_of(file->path);
    if (!span_take(&rest, root) || rest.text[0] != '/' || strstr(rest.text, "/.") ||
        !file_is_regular(file->path))
        return false;
    file->root_length = strlen(root) + 1;
    for (size_t i = 0; i < COUNT_OF(source_suffixes); i++) {
        if (span_ends_with(rest, source_suffixes[i]))
            return true;
    }
    return false;
}

static bool find_file(const struct sources *sources, const char *recorded, struct source_file *file)
{
    if (strlen(recorded) >= PATH_MAX)
        return false;
    bool has_moved = sources->may_have_moved && access(recorded, F_OK) != 0;
    for (const char *end = recorded; end; end = has_moved ? strchr(end + 1, '/') : NULL) {
        for (size_t i = 0; i < sources->roots.count; i++) {
            const char *root = sources->roots.items[i];
            char path[2 * PATH_MAX];
            snprintf(path, sizeof path, "%s/%s", end[0] == '/' && !has_moved ? "" : root, end);
            if (is_source_below(root, path, file))
                return true;
        }
        if (!*end)
            break;
    }
    return false;
}

bool sources_find(const struct sources *sources, struct span place, struct source_file *file)
{
    struct buffer recorded = {0};
    struct span calls = member_items(place, "inlined_at");
    bool is_found;
    do {
        recorded.size = 0;
        members_fill(place, "{file}", NULL, &recorded);
        file->frame = place;
        file->line = member_number(place, "line");
        is_found = find_file(sources, buffer_string(&recorded), file);
    } while (!is_found && value_next_item(&calls, &place));
    buffer_free(&recorded);
    return is_found;
}

struct span sources_read(struct sources *sources, const struct source_file *file)
{
    sources->quoted.item_size = sizeof(struct buffer);
    struct buffer *content = dictionary_find(&sources->quoted, span_of(file->path));
    if (content)
        return span_of_buffer(content);

    struct buffer text = {0};
    struct error unused;
    if (!sources->quotes_nothing && file_read(file->path, MAX_SOURCE_BYTES, &text, &unused) &&
        (content = dictionary_add(&sources->quoted, span_of(file->path))))
        buffer_append(content, text.data, text.size);
    buffer_free(&text);
    return content ? span_of_buffer(content) : (struct span){0};
}

void sources_free(struct sources *sources)
{
    for (size_t i = 0; i < sources->roots.count; i++)
        free(sources->roots.items[i]);
    for (size_t i = 0; i < sources->quoted.count; i++)
        buffer_free(dictionary_item(&sources->quoted, i));
    array_free(&sources->roots);
    dictionary_free(&sources->quoted);
}
