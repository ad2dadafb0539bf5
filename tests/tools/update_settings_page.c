/* Rewrites the generated part of docs/reference/settings.md. Usage: update_settings_page PAGE */
#include "base/file.h"
#include "config/settings.h"

#include <stdio.h>

#define BEGIN_MARK "<!-- Generated from src/config/settings.c by update_settings_page. -->\n"
#define END_MARK "<!-- End of the generated part. -->\n"

enum {
    MAX_PAGE_BYTES = 1 << 20,
};

static void put_flags(const struct setting *setting, struct buffer *out)
{
    if (setting->letter)
        buffer_printf(out, "`-%c`, ", setting->letter);
    buffer_printf(out, "`--%s`", setting->flag);
    if (setting->alias)
        buffer_printf(out, ", `--%s`", setting->alias);
    if (setting->type == SETTING_SWITCH)
        buffer_printf(out, ", `--no-%s`", setting->flag);
}

static void put_meaning(const struct setting *setting, struct buffer *out)
{
    buffer_puts(out, setting->help);
    if (setting->names) {
        buffer_puts(out, setting->type == SETTING_SET ? ", any of: " : ": ");
        setting_list_names(setting, "`", out);
    }
    buffer_putc(out, '.');
    if (setting->details)
        buffer_printf(out, " %s", setting->details);
    if (setting->old_variable)
        buffer_printf(out, " If it is unset, the deprecated `%s` is read.", setting->old_variable);
}

static void put_table(struct buffer *out)
{
    buffer_puts(out, "\n| Variable | Option | Default | Meaning |\n|---|---|---|---|\n");
    for (const struct setting *setting = settings; setting->variable; setting++) {
        buffer_printf(out, "| `%s`%s | ", setting->variable, setting->is_lenient ? " †" : "");
        put_flags(setting, out);
        buffer_puts(out, " | ");
        if (setting->fallback)
            buffer_printf(out, "`%s` ", setting->fallback);
        buffer_puts(out, "| ");
        put_meaning(setting, out);
        buffer_puts(out, " |\n");
    }
    buffer_putc(out, '\n');
}

static bool update(const char *path, const char *page, struct error *err)
{
    const char *begin = strstr(page, BEGIN_MARK);
    const char *end = begin ? strstr(begin, END_MARK) : NULL;
    if (!end)
        return fail(err, "%s: the marks around the generated part are missing", path);

    struct buffer out = {0};
    buffer_append(&out, page, (size_t)(begin - page) + strlen(BEGIN_MARK));
    put_table(&out);
    buffer_puts(&out, end);
    bool ok = out.failed ? fail_memory(err) : file_replace(path, out.data, out.size, err);
    buffer_free(&out);
    return ok;
}

int main(int argc, char **argv)
{
    struct error err = {"usage: update_settings_page PAGE"};
    struct buffer page = {0};
    bool ok = argc == 2 && file_read(argv[1], MAX_PAGE_BYTES, &page, &err) &&
              update(argv[1], buffer_string(&page), &err);
    buffer_free(&page);
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    return !ok;
}
