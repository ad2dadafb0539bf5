#include "base/file.h"
#include "base/span.h"
#include "base/subprocess.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/output_guard.h"
#include "cli/terminal.h"
#include "cubin/cubin.h"
#include "sass/listing.h"

enum {
    MAX_TIMEOUT_S = 1000000,
};

/* nvdisasm's own remarks arrive among the listing's lines. */
static void separate(struct span printed, struct buffer *listing, struct buffer *remarks)
{
    for (struct span line; printed.size > 0 && span_take_item(&printed, '\n', &line);) {
        struct span rest = line;
        struct buffer *to = span_take(&rest, "nvdisasm ") ? remarks : listing;
        buffer_append(to, line.text, line.size);
        buffer_putc(to, '\n');
    }
}

static bool run_nvdisasm(const struct arguments *args, struct subprocess *process,
                         struct error *err)
{
    char program[PATH_MAX];
    if (!sass_find_nvdisasm(program))
        return fail(err, "nvdisasm was not found; `pip install nvidia-cuda-nvdisasm` gets it");

    /* As its standard input, the cubin's name cannot be taken for an option. */
    const char *words[] = {program, "/proc/self/fd/0", NULL, NULL, NULL};
    size_t count = 2;
    if (!argument_given(args, "no-source-info"))
        words[count++] = "-g";
    if (!argument_given(args, "no-line-info"))
        words[count++] = "-c";

    struct buffer cubin = {0};
    bool ok = file_read_operand(args->operands[0], CUBIN_SIZE_LIMIT, &cubin, err);
    process->arguments = words;
    process->input = cubin.data;
    process->input_size = cubin.size;
    ok = ok && (subprocess_run(process, err) || fail_at(err, "%s", program));
    process->arguments = NULL;
    buffer_free(&cubin);
    return ok;
}

static bool disassemble(const struct arguments *args, unsigned timeout_s, struct buffer *listing,
                        struct error *err)
{
    struct subprocess process = {.timeout_ms = timeout_s * 1000};
    struct buffer remarks = {0};
    bool ok = run_nvdisasm(args, &process, err);
    separate(span_of_buffer(&process.printed), listing, &remarks);
    if (ok && process.status != 0) {
        struct span why = span_trim(span_of(buffer_string(remarks.size > 0 ? &remarks : listing)));
        ok = fail(err, "%s: nvdisasm failed: %.*s", args->operands[0], SPAN_ARGS(why));
    }
    if (ok)
        fputs(buffer_string(&remarks), stderr);
    buffer_free(&process.printed);
    buffer_free(&remarks);
    return ok;
}

/* NULL for standard output. */
static const char *choose_output(const struct arguments *args, struct buffer *path)
{
    const char *cubin = args->operands[0];
    if (argument_given(args, "stdout"))
        return NULL;
    if (argument_given(args, "output") || path_is_standard(cubin))
        return argument_text(args, "output");

    const char *suffix = strrchr(basename(cubin), '.');
    bool is_replaced = suffix && suffix != basename(cubin) && strcmp(suffix, ".sass") != 0;
    buffer_append(path, cubin, is_replaced ? (size_t)(suffix - cubin) : strlen(cubin));
    buffer_puts(path, ".sass");
    return buffer_string(path);
}

static int run(const struct arguments *args, struct error *err)
{
    int64_t timeout_s = 0;
    if (!argument_integer(args, "timeout", 1, MAX_TIMEOUT_S, &timeout_s, err))
        return EXIT_USAGE;

    struct buffer listing = {0};
    struct buffer name = {0};
    const char *path = choose_output(args, &name);
    bool ok = guard_output(args, path, err) &&
              disassemble(args, (unsigned)timeout_s, &listing, err) &&
              output_write(path, &listing, err);
    if (ok && output_is_file(path))
        terminal_note("SASS written to %s", path);
    buffer_free(&listing);
    buffer_free(&name);
    return ok ? EXIT_OK : EXIT_ERROR;
}

static const struct flag flags[] = {
    {"output", 'o', .value = "FILE", .is_output = true, .help = "Write here, not beside the cubin"},
    {"no-source-info", 'G', .help = "Run nvdisasm without -g, so without source lines"},
    {"no-line-info", 'C', .help = "Run nvdisasm without -c, so with the data sections"},
    {"timeout", .value = "SECONDS", .fallback = "60", .help = "Give nvdisasm this long"},
    {"stdout", .help = "Write to standard output"},
    {0},
};

static const struct example examples[] = {
    {"Write kernel.sass", "cutracer sass kernel.cubin"},
    {"Find the barriers", "cutracer sass kernel.cubin -G --stdout | grep BAR"},
    {0},
};

const struct command sass_command = {
    .name = "sass",
    .summary = "Disassemble a cubin with nvdisasm",
    .examples = examples,
    .flags = flags,
    ONE_INPUT("CUBIN"),
    .run = run,
};
