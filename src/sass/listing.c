#include "sass/listing.h"

#include "base/array.h"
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

/* One request, while it is being answered. */
struct piece {
    struct sass_word *code;
    struct buffer text;
    bool has_text;
};

static bool run(const struct sass_arch *arch, const struct sass_word *code, size_t count,
                struct buffer *text, struct error *err)
{
    char program[PATH_MAX];
    if (!sass_find_nvdisasm(program))
        return fail(err, "nvdisasm is not on PATH, in the CUDA toolkit or in a Python wheel");
    return nvdisasm_run(program, TIMEOUT_MS, arch, code, count, text, err);
}

/* nvdisasm counts targets from the start of all its input, so each is moved back by what lies ahead
   of its own function. It prints the offset of a BRX as it is. */
static bool join(struct buffer *joined, const struct sass_arch *arch, const struct sass_word *code,
                 size_t count)
{
    size_t start = joined->size;
    for (size_t i = 0; i < count; i++) {
        struct sass_word word = code[i];
        struct sass_insn insn;
        if (!sass_decode(arch, word, &insn) ||
            (insn.offset_kind != OFFSET_NONE && insn.flow != FLOW_BRANCH_INDIRECT &&
             !sass_set_offset(arch, &word, insn.offset - (int64_t)start))) {
            joined->size = start;
            return false;
        }
        buffer_append(joined, &word, sizeof word);
    }
    return true;
}

/* A piece that cannot be listed with the others gets its own run of nvdisasm, which reports why. */
static void list_together(const struct sass_listing_request *requests, struct piece *pieces,
                          size_t count)
{
    const struct sass_arch *arch = requests[0].arch;
    struct buffer joined = {0};
    ARRAY(size_t) members = {0};
    struct buffer text = {0};
    struct error ignored;
    for (size_t i = 0; i < count; i++) {
        if (pieces[i].code && !pieces[i].has_text && requests[i].arch == arch &&
            join(&joined, arch, pieces[i].code, requests[i].count))
            array_push(&members, i);
    }
    bool ok = members.count > 1 && !members.failed && !joined.failed &&
              run(arch, (const struct sass_word *)joined.data, joined.size / SASS_WORD_BYTES, &text,
                  &ignored) &&
              !text.failed;
    const char *end = buffer_string(&text);
    for (size_t m = 0; ok && m < members.count; m++) {
        size_t i = members.items[m];
        const char *start = end;
        for (size_t line = 0; line < requests[i].count; line++)
            end = strchr(end, '\n') + 1;
        buffer_append(&pieces[i].text, start, (size_t)(end - start));
        pieces[i].has_text = true;
        if (!pieces[i].text.failed)
            listing_cache_store(arch, pieces[i].code, requests[i].count, &pieces[i].text);
    }
    buffer_give_back(&joined);
    array_free(&members);
    buffer_give_back(&text);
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

static void answer(const struct sass_listing_request *request, struct piece *piece)
{
    struct sass_listing *out = request->listing;
    struct buffer *text = &piece->text;
    struct error reason;
    bool is_plain =
        !piece->has_text && !run(request->arch, piece->code, request->count, text, &reason);
    if (is_plain) {
        text->size = 0;
        print_plainly(request->arch, piece->code, request->count, text);
    } else if (!piece->has_text && !text->failed) {
        listing_cache_store(request->arch, piece->code, request->count, text);
    }

    *out = (struct sass_listing){
        .lines = calloc(request->count + 1, sizeof *out->lines),
        .count = request->count,
        .plain_reason = is_plain ? strdup(reason.message) : NULL,
        .text = text->failed ? NULL : strdup(buffer_string(text)),
    };
    buffer_give_back(text);
    if (!out->text || !out->lines || (is_plain && !out->plain_reason))
        sass_listing_free(out);
    else
        split_lines(out);
}

void sass_listings_create(const struct sass_listing_request *requests, size_t count)
{
    struct piece *pieces = calloc(count + 1, sizeof *pieces);
    for (size_t i = 0; i < count; i++) {
        const struct sass_listing_request *request = &requests[i];
        size_t size = request->count * SASS_WORD_BYTES;
        *request->listing = (struct sass_listing){0};
        if (!pieces || !(pieces[i].code = malloc(size + 1)))
            continue;
        pieces[i].has_text =
            size == 0 ||
            listing_cache_load(request->arch, memcpy(pieces[i].code, request->code, size),
                               request->count, &pieces[i].text);
    }
    if (pieces && count > 1)
        list_together(requests, pieces, count);
    for (size_t i = 0; pieces && i < count; i++) {
        if (pieces[i].code)
            answer(&requests[i], &pieces[i]);
        free(pieces[i].code);
    }
    free(pieces);
}

bool sass_listing_create(const struct sass_arch *arch, const struct sass_word *code, size_t count,
                         struct sass_listing *out, struct error *err)
{
    sass_listings_create(&(struct sass_listing_request){arch, code, count, out}, 1);
    return out->lines || fail_memory(err);
}

void sass_listing_free(struct sass_listing *listing)
{
    free(listing->lines);
    free(listing->plain_reason);
    free(listing->text);
    *listing = (struct sass_listing){0};
}
