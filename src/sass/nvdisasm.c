#include "sass/nvdisasm.h"

#include "base/subprocess.h"
#include "sass/tables/form.h"

#include <stdlib.h>
#include <string.h>

/* An instruction's line is its address in a comment, its text, and a semicolon. */
static bool take_instruction(const char *line, const char *end, size_t index, struct buffer *text)
{
    line += strspn(line, " \t");
    if (strncmp(line, "/*", 2) != 0)
        return false;
    char *rest = NULL;
    if (strtoull(line + 2, &rest, 16) != index * SASS_WORD_BYTES || rest > end ||
        strncmp(rest, "*/", 2) != 0)
        return false;

    const char *first = rest + 2 + strspn(rest + 2, " \t");
    const char *last = memrchr(first, ';', (size_t)(end - first));
    if (!last)
        return false;
    buffer_append(text, first, (size_t)(last + 1 - first));
    buffer_putc(text, '\n');
    return true;
}

static bool take_instructions(const char *printed, size_t count, struct buffer *text,
                              struct error *err)
{
    size_t taken = 0;
    buffer_reserve(text, strlen(printed));
    for (const char *line = printed; *line && taken < count;) {
        const char *end = strchrnul(line, '\n');
        taken += take_instruction(line, end, taken, text);
        line = *end ? end + 1 : end;
    }
    if (taken == count)
        return true;
    if (taken == 0 && *printed && *printed != '\t')
        return fail(err, "%.*s", (int)strcspn(printed, "\n"), printed);
    return fail(err, "printed nothing for the instruction at 0x%zx", taken * SASS_WORD_BYTES);
}

bool nvdisasm_run(const char *program, unsigned timeout_ms, const struct sass_arch *arch,
                  const struct sass_word *code, size_t count, struct buffer *text,
                  struct error *err)
{
    const char *arguments[] = {program, "--binary", arch->nvdisasm_name, "/proc/self/fd/0", NULL};
    struct subprocess process = {
        .arguments = arguments,
        .input = code,
        .input_size = count * sizeof *code,
        .timeout_ms = timeout_ms,
    };
    /* The traced program may reap the child before we do, so only the output is judged. */
    bool ok = subprocess_run(&process, err) &&
              take_instructions(buffer_string(&process.printed), count, text, err);
    buffer_give_back(&process.printed);
    return ok || fail_at(err, "%s", program);
}
