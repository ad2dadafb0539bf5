#include "cli/output.h"

#include "base/file.h"
#include "base/json/value.h"

#include <errno.h>
#include <string.h>
#include <zstd.h>

enum {
    PACKED_STEP = 64 << 10,
};

static bool pack(struct output *output, const char *bytes, size_t count, ZSTD_EndDirective step)
{
    ZSTD_inBuffer in = {bytes, count, 0};
    for (;;) {
        char packed[PACKED_STEP];
        ZSTD_outBuffer out = {packed, sizeof packed, 0};
        size_t left = ZSTD_compressStream2(output->zstd, &out, &in, step);
        if (ZSTD_isError(left) || fwrite(packed, 1, out.pos, output->file) != out.pos)
            return false;
        if (step == ZSTD_e_end ? left == 0 : in.pos == in.size)
            return true;
    }
}

static ssize_t write_packed(void *output, const char *bytes, size_t count)
{
    return pack(output, bytes, count, ZSTD_e_continue) ? (ssize_t)count : 0;
}

static int close_packed(void *output)
{
    return pack(output, NULL, 0, ZSTD_e_end) ? 0 : EOF;
}

bool output_open(struct output *output, const char *path, bool compress, struct error *err)
{
    *output = (struct output){.path = "standard output", .file = stdout};
    if (output_is_file(path)) {
        if (!file_make_parents(path, err))
            return false;
        output->path = path;
        output->file = fopen(draft_begin(&output->draft, path), "we");
        if (!output->file)
            return draft_end(&output->draft, fail(err, "%s: %s", path, strerror(errno)), err);
    }
    output->stream = output->file;
    if (!compress)
        return true;

    cookie_io_functions_t packer = {.write = write_packed, .close = close_packed};
    output->zstd = ZSTD_createCCtx();
    output->stream = output->zstd ? fopencookie(output, "w", packer) : NULL;
    return output->stream || output_close(output, fail_memory(err), err);
}

bool output_close(struct output *output, bool keep, struct error *err)
{
    bool ok = true;
    if (output->stream && output->stream != output->file)
        ok = fclose(output->stream) == 0;
    ZSTD_freeCCtx(output->zstd);

    /* main checks standard output. */
    if (output->file != stdout) {
        ok &= !ferror(output->file);
        ok &= fclose(output->file) == 0;
    }
    if (keep && !ok)
        error_set(err, "%s: %s", output->path, strerror(errno));
    return draft_end(&output->draft, keep && ok, err);
}

bool output_drain(void *output, const char *bytes, size_t count)
{
    return fwrite(bytes, 1, count, ((struct output *)output)->stream) == count;
}

bool output_write(const char *path, const struct buffer *content, struct error *err)
{
    struct output output;
    if (content->failed)
        return fail_memory(err);
    if (!output_open(&output, path, false, err))
        return false;
    if (content->size > 0)
        fwrite(content->data, 1, content->size, output.stream);
    return output_close(&output, true, err);
}

bool output_write_json(const char *path, const struct buffer *json, struct error *err)
{
    struct buffer text = {0};
    value_append_document(json, &text);
    bool ok = output_write(path, &text, err);
    buffer_free(&text);
    return ok;
}
