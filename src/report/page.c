/* A run's report as one page. It has no script, and its policy lets it load nothing. */
#include "analysis/findings_file.h"
#include "base/plain_text.h"
#include "base/util.h"
#include "report/views.h"
#include "run/report_files.h"
#include "trace/reader.h"
#include "trace/writer.h"

#include <inttypes.h>
#include <sys/stat.h>

enum {
    FINDINGS_SHOWN = 200,
    FINDINGS_OPEN = 2,
    LINES_AROUND = 3,
    LINES_AROUND_RELATED = 1,
    LINE_BYTES = 300,
};

#include "page.inc"

struct page {
    const char *folder;
    struct span document;
    struct sources *sources;
    struct buffer *html;
};

static void escape(struct span text, struct buffer *html)
{
    struct buffer plain = {0};
    plain_text_append_lines(text, &plain);
    for (size_t i = 0; i < plain.size; i++) {
        char character = plain.data[i];
        buffer_printf(html, strchr("&<>\"'", character) ? "&#%d;" : "%c", character);
    }
    html->failed |= plain.failed;
    buffer_free(&plain);
}

static void escape_words(struct span name, struct buffer *html)
{
    for (struct span word; span_take_item(&name, '_', &word);
         buffer_puts(html, name.text ? " " : ""))
        escape(word, html);
}

static void fill(struct page *page, struct span object, const char *pattern)
{
    members_fill(object, pattern, escape, page->html);
}

static void put_row(struct page *page, bool is_marked, const char *label_format, uint64_t label,
                    struct span text)
{
    buffer_printf(page->html, "<span%s><i>", is_marked ? " class=\"marked\"" : "");
    buffer_printf(page->html, label_format, label);
    buffer_puts(page->html, "</i>");
    escape((struct span){text.text, min_u64(text.size, LINE_BYTES)}, page->html);
    buffer_puts(page->html, "</span>");
}

/* False if it cannot be read, or has no such line. */
static bool put_lines(struct page *page, const struct source_file *file, unsigned around,
                      bool is_named)
{
    struct span rest = sources_read(page->sources, file), line;
    if (!rest.text || file->line == 0 || span_count(rest, '\n') + 1 < file->line)
        return false;
    span_take(&rest, BYTE_ORDER_MARK);
    buffer_puts(page->html, "<pre class=\"source\"><code>");
    if (is_named)
        fill(page, file->frame, "<span class=\"name\">{/file}</span>");
    for (uint64_t at = 1; at <= file->line + around && span_take_item(&rest, '\n', &line); at++) {
        line.size -= span_ends_with(line, "\r");
        if (at + around >= file->line)
            put_row(page, at == file->line, "%" PRIu64, at, line);
    }
    buffer_puts(page->html, "</code></pre>");
    return true;
}

/* Of inlined code, also the call in the kernel itself. */
static void put_source(struct page *page, struct span place, unsigned around)
{
    struct span call = value_last_item(member_of(place, "inlined_at"));
    struct source_file file;
    buffer_puts(page->html, "<div>");
    if (!sources_find(page->sources, place, &file) ||
        !put_lines(page, &file, call.text ? 1 : around, call.text != NULL))
        buffer_printf(page->html, "<p class=\"absent\">%s</p>",
                      !member_is_text(place, "file") ? "No source line. Compile with -lineinfo."
                      : page->sources->quotes_nothing
                          ? "The source was left out."
                          : "Not found. Name its folder with --source-root.");
    else if (call.text && call.text != file.frame.text && sources_find(page->sources, call, &file))
        put_lines(page, &file, 1, true);
    buffer_puts(page->html, "</div>");
}

/* The instructions around it come from the trace, if there is one and it agrees. */
static void put_sass(struct page *page, struct span place, const struct trace_kernel *kernel,
                     unsigned around)
{
    uint64_t pc = 0;
    value_hex(member_of(place, "pc"), UINT32_MAX, &pc);
    uint64_t id = member_of(place, "opcode_id").text ? member_number(place, "opcode_id")
                                                     : pc / INSTRUCTION_BYTES;
    struct buffer own = {0};
    members_fill(place, "{sass}", NULL, &own);
    const char *listed =
        kernel && id < kernel->instruction_count ? kernel->instructions[id].sass : NULL;
    bool has_listing = listed && strcmp(listed, buffer_string(&own)) == 0;

    buffer_puts(page->html, "<pre class=\"sass\"><code>");
    if (!has_listing)
        put_row(page, true, "%04" PRIx64, pc, span_of(buffer_string(&own)));
    for (uint64_t at = id - min_u64(min_u64(id, pc / INSTRUCTION_BYTES), around);
         has_listing && at <= id + around && at < kernel->instruction_count; at++) {
        if (kernel->instructions[at].sass)
            put_row(page, at == id, "%04" PRIx64, pc + (at - id) * INSTRUCTION_BYTES,
                    span_of(kernel->instructions[at].sass));
    }
    buffer_puts(page->html, "</code></pre>");
    buffer_free(&own);
}

static void put_place(struct page *page, struct span place, bool is_related,
                      const struct trace_kernel *kernel)
{
    unsigned around = is_related ? LINES_AROUND_RELATED : LINES_AROUND;
    members_fill(place, is_related ? "<h3>{role} at" : "<h3>At", escape_words, page->html);
    if (member_is_text(place, "file"))
        fill(page, place, " <code title=\"{file}\">{/file}:{line}</code>");
    else
        fill(page, place, " <code>{pc}</code>");
    for (struct span rest = member_items(place, "inlined_at"), call; value_next_item(&rest, &call);)
        fill(page, call, ", inlined at <code title=\"{file}\">{/file}:{line}</code>");
    buffer_puts(page->html, "</h3><div class=\"panes\">");
    put_source(page, place, around);
    put_sass(page, place, kernel, around);
    buffer_puts(page->html, "</div>\n");
}

/* NULL if its launch has no trace that opens quickly. `path` must outlive the reader. */
static struct trace_reader *open_trace(struct page *page, struct span finding, struct buffer *path)
{
    static const enum trace_format formats[] = {FORMAT_NATIVE, FORMAT_NDJSON, FORMAT_ZSTD};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        path->size = 0;
        buffer_printf(path, "%s/", page->folder);
        members_fill(finding, "{base}", NULL, path);
        buffer_puts(path, trace_format_suffix(formats[i]));
        struct stat status;
        struct error unused;
        const struct record *record;
        if (lstat(buffer_string(path), &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        struct trace_reader *reader = trace_reader_open(path->data, NULL, &unused);
        if (reader) /* the metadata comes with the first record */
            trace_reader_next_record(reader, &record, &unused);
        return reader;
    }
    return NULL;
}

static void put_places(struct page *page, struct span finding)
{
    struct buffer path = {0};
    struct trace_reader *reader = open_trace(page, finding, &path);
    const struct trace_launch *launch = reader ? trace_reader_launch(reader) : NULL;
    const struct trace_kernel *kernel = launch ? launch->kernel : NULL;
    if (member_of(finding, "pc").text)
        put_place(page, finding, false, kernel);
    struct span rest = member_items(finding, "related"), place;
    for (int i = 0; i < FINDING_MAX_RELATED && value_next_item(&rest, &place); i++)
        put_place(page, place, true, kernel);
    trace_reader_close(reader);
    buffer_free(&path);

    struct span origin = member_of(finding, "origin");
    if (member_is_text(origin, "text"))
        fill(page, origin, "<h3>Launched by <code title=\"{file}\">{text}</code></h3>");
    if (member_is_text(origin, "file"))
        put_source(page, origin, LINES_AROUND_RELATED);
}

static void put_finding(struct page *page, struct span finding, bool is_open)
{
    fill(page, finding, "<details class=\"{severity}\" id=\"{fingerprint}\"");
    buffer_puts(page->html, is_open ? " open>" : ">");
    fill(page, finding,
         "<summary><b>{severity}</b><span class=\"title\">{kind} in <code>{kernel}</code></span>"
         "<span class=\"count\">");
    struct source_file file;
    sources_find(page->sources, finding, &file);
    if (member_is_text(file.frame, "file"))
        fill(page, file.frame, "{/file}:{line} &middot; ");
    summary_append_launches(finding, page->html);
    fill(page, finding, "</span></summary>\n<p class=\"message\">{message}</p>\n");
    put_places(page, finding);
    fill(page, finding, "<dl><dt>Kernel</dt><dd>{unmangled_name}</dd>");
    if (member_is_text(finding, "base"))
        fill(page, finding, "<dt>Files</dt><dd>{base}*</dd>");
    fill(page, finding, "<dt>To suppress</dt><dd>fingerprint:{fingerprint}</dd></dl></details>\n");
}

static void put_list(struct page *page, const char *member, const char *heading, size_t open)
{
    size_t count = 0;
    for (struct span rest = member_items(page->document, member), finding;
         value_next_item(&rest, &finding); count++) {
        if (count == 0)
            buffer_printf(page->html, "<section id=\"%s\"><h2>%s</h2>\n", member, heading);
        if (count < FINDINGS_SHOWN)
            put_finding(page, finding, count < open);
    }
    if (count > FINDINGS_SHOWN)
        buffer_printf(page->html, "<p>report.json has %zu more.</p>", count - FINDINGS_SHOWN);
    if (count > 0)
        buffer_puts(page->html, "</section>\n");
}

static void put_sentences(struct page *page, const char *member, const char *heading)
{
    struct buffer scratch = {0};
    struct span rest = member_items(member_of(page->document, "coverage"), member), item;
    if (rest.size == 0)
        return;
    buffer_printf(page->html, "<section id=\"%s\"><h2>%s</h2><ul>", member, heading);
    while (value_next_item(&rest, &item)) {
        buffer_puts(page->html, "<li>");
        escape(value_text(item, &scratch), page->html);
        buffer_puts(page->html, "</li>\n");
    }
    buffer_puts(page->html, "</ul></section>\n");
    buffer_free(&scratch);
}

void page_write(const struct run_report *report, struct sources *sources, struct buffer *html)
{
    struct page page = {report->folder, span_of_buffer(&report->json), sources, html};
    buffer_puts(html, "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\n"
                      "<meta name=\"generator\" content=\"" RUN_REPORT_MARK "\">\n"
                      "<meta http-equiv=\"Content-Security-Policy\" "
                      "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
                      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                      "<title>cutracer: ");
    summary_append_verdict(page.document, html);
    buffer_printf(html, "</title>\n<style>\n%s</style>\n<header><p>cutracer report</p><h1>",
                  style_css);
    summary_append_verdict(page.document, html);
    buffer_puts(html, "</h1><p id=\"coverage\">");
    struct span coverage = member_of(page.document, "coverage");
    summary_append_counts(coverage, html);
    if (member_items(coverage, "not_checked").size > 0)
        buffer_puts(html, ". <a href=\"#not_checked\">What was not checked</a>");
    buffer_puts(html, "</p></header>\n<main>\n");
    put_list(&page, "findings", "Findings", FINDINGS_OPEN);
    put_sentences(&page, "not_checked", "Not checked");
    put_sentences(&page, "notes", "Notes");
    put_list(&page, "suppressed", "Suppressed", 0);
    buffer_puts(html, "</main>\n<footer>cutracer " CUTRACER_VERSION);
    for (size_t i = 0; i < sources->quoted.count; i++) {
        buffer_puts(html, i == 0 ? ". This page quotes " : ", ");
        escape(dictionary_key(&sources->quoted, i), html);
    }
    buffer_puts(html, "</footer>\n</html>\n");
}
