/* Reads the input as a delay file. What is written from it must read back with the same points. */
#include "../support/fuzz_file.h"

#include "base/shell_words.h"
#include "delays/delay_file.h"
#include "probes/delay/match.h"

#include <string.h>

static void flip_and_read_back(struct delay_file *file)
{
    struct delay_entries *entries = &file->entries;
    for (size_t i = 0; i < entries->count; i++) {
        for (size_t k = 0; k < entries->items[i].count; k++)
            entries->items[i].points[k].is_on ^= true;
    }

    char path[64];
    struct error err;
    struct delay_file again;
    snprintf(path, sizeof path, P_tmpdir "/fuzz_delay_file_%d.json", getpid());
    if (!delay_file_write(file, path, &err) ||
        !delay_file_read(path, DELAY_FILE_USABLE, &again, &err) ||
        again.entries.count != entries->count)
        abort();
    for (size_t i = 0; i < entries->count; i++) {
        for (size_t k = 0; k < entries->items[i].count; k++) {
            if (again.entries.items[i].points[k].is_on != entries->items[i].points[k].is_on)
                abort();
        }
    }
    unlink(path);
    delay_file_free(&again);
}

static void match_entries(const struct delay_file *file)
{
    static const uint8_t code[64];
    struct cubin_function function = {.name = "drain", .code = code, .code_size = sizeof code};
    struct buffer mismatch = {0};
    delay_match(&file->entries, sass_arch_find(90), &function, &mismatch);
    buffer_free(&mismatch);
}

/* `reduce` takes a command line too. A quoted word must come back whole. */
static void quote_and_split(const uint8_t *data, size_t size)
{
    struct buffer word = {0};
    struct buffer line = {0};
    struct shell_words split;
    struct error err;
    buffer_append(&word, data, size);
    shell_split(buffer_string(&word), &split, &err);
    shell_words_free(&split);

    shell_quote(buffer_string(&word), &line);
    if (!shell_split(buffer_string(&line), &split, &err) || split.words[1] ||
        strcmp(split.words[0], buffer_string(&word)) != 0)
        abort();
    shell_words_free(&split);
    buffer_free(&line);
    buffer_free(&word);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct delay_file file;
    struct error err;
    enum delay_file_checks checks = size % 2 ? DELAY_FILE_USABLE : DELAY_FILE_COMPLETE;
    if (delay_file_read(fuzz_file(data, size), checks, &file, &err)) {
        match_entries(&file);
        flip_and_read_back(&file);
    }
    delay_file_free(&file);
    quote_and_split(data, size);
    return 0;
}
