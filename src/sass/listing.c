#include "sass/listing.h"

#include "base/locate.h"
#include "sass/listing_cache.h"
#include "sass/nvdisasm.h"
#include "sass/print.h"

#include <stdlib.h>
#include <string.h>

enum {
    TIMEOUT_MS = 60000, /* the largest library kernels take about a second */
};

bool sass_find_nvdisasm(char path[PATH_MAX])
{
    return locate_file("nvdisasm", LOCATE_PROGRAM, path);
}

static bool disassemble(const struct sass_arch *arch, const struct sass_word *code, size_t count,
                        struct buffer *text, struct error *err)
{
    if (count == 0 || listing_cache_load(arch, code, count, text))
        return true;

    char program[PATH_MAX];
    if (!sass_find_nvdisasm(program))
        return fail(err, "nvdisasm is not on PATH, in the CUDA toolkit or in a Python wheel");
    if (!nvdisasm_run(program, TIMEOUT_MS, arch, code, count, text, err))
        return false;
    if (!text->failed)
        listing_cache_store(arch, code, count, text);
    return true;
}

static void print_plainly(const struct sass_arch *arch, const struct sass_word *code, size_t count,
                          struct buffer *text)
{
    for (size_t i = 0; i < count; i++) {
        struct sass_insn insn;
        sass_decode(arch, code[i], &insn);
        sass_print(&insn, i * SASS_WORD_BYTES, text);
        buffer_putc(text, '\n');
    }
}

static void split_lines(struct sass_listing *listing)
{
    char *line = listing->text;
    for (size_t i = 0; i < listing->count; i++) {
        listing->lines[i] = line;
        line = strchrnul(line, '\n');
        if (*line)
            *line++ = '\0';
    }
}

bool sass_listing_create(const struct sass_arch *arch, const struct sass_word *code, size_t count,
                         struct sass_listing *out, struct error *err)
{
    struct buffer text = {0};
    struct error reason;
    bool is_plain = !disassemble(arch, code, count, &text, &reason);
    if (is_plain) {
        text.size = 0;
        print_plainly(arch, code, count, &text);
    }
    buffer_putc(&text, '\0');

    *out = (struct sass_listing){
        .lines = calloc(count + 1, sizeof *out->lines),
        .count = count,
        .plain_reason = is_plain ? strdup(reason.message) : NULL,
        .text = text.data,
    };
    if (text.failed || !out->lines || (is_plain && !out->plain_reason)) {
        sass_listing_free(out);
        return fail_memory(err);
    }
    split_lines(out);
    return true;
}

void sass_listing_free(struct sass_listing *listing)
{
    free(listing->lines);
    free(listing->plain_reason);
    free(listing->text);
    *listing = (struct sass_listing){0};
}
