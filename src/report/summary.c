#include "analysis/findings_file.h"
#include "base/plain_text.h"
#include "report/views.h"

enum {
    LINES_IN_FULL = 10, /* another finding is told in full while there are fewer */
    BRIEF_FINDINGS = 5,
    MESSAGE_LINES = 4,
    RELATED_SHOWN = 2,
    OMISSIONS_SHOWN = 4,
    NOTES_SHOWN = 3,
};

static void fill(struct span object, const char *pattern, struct buffer *text)
{
    members_fill(object, pattern, plain_text_append, text);
}

static void append_words(struct span role, struct buffer *text)
{
    size_t start = text->size;
    plain_text_append(role, text);
    for (size_t i = start; i < text->size; i++) {
        if (text->data[i] == '_')
            text->data[i] = ' ';
    }
}

/* Of inlined code, the instruction's own line and the kernel's. */
static void append_place(struct span place, struct buffer *text)
{
    if (member_is_text(place, "file"))
        fill(place, " {/file}:{line}", text);
    else
        fill(place, " {pc}", text);
    struct span call = value_last_item(member_of(place, "inlined_at"));
    if (call.text)
        fill(call, ", inlined at {/file}:{line}", text);
}

static void append_details(struct span finding, struct buffer *text)
{
    struct buffer message = {0};
    members_fill(finding, "{message}", NULL, &message);
    struct span rest = span_of_buffer(&message), item;
    for (size_t i = 0; i < MESSAGE_LINES && span_take_item(&rest, '\n', &item); i++) {
        buffer_puts(text, "  ");
        plain_text_append(item, text);
        buffer_putc(text, '\n');
    }
    buffer_free(&message);

    if (member_of(finding, "pc").text) {
        buffer_puts(text, "  at");
        append_place(finding, text);
        fill(finding, "  {sass}\n", text);
    }
    rest = member_items(finding, "related");
    for (size_t i = 0; i < RELATED_SHOWN && value_next_item(&rest, &item); i++) {
        members_fill(item, "  {role}", append_words, text);
        buffer_puts(text, " at");
        append_place(item, text);
        fill(item, "  {sass}\n", text);
    }
    struct span origin = member_of(finding, "origin");
    if (member_is_text(origin, "text"))
        fill(origin, "  launched by {text}\n", text);
}

void summary_append_launches(struct span finding, struct buffer *text)
{
    bool has_id = !span_is(member_of(finding, "launch_id"), "null");
    bool are_several = member_number(finding, "count") > 1;
    if (are_several || !has_id)
        fill(finding, are_several ? "{count} launches" : "1 launch", text);
    if (member_number(finding, "processes") > 1)
        fill(finding, " in {processes} processes", text);
    if (has_id)
        fill(finding, are_several ? ", first in launch {launch_id}" : "launch {launch_id}", text);
    if (has_id && !span_is(member_of(finding, "rank"), "null"))
        fill(finding, " of rank {rank}", text);
    if (member_number(finding, "passed_on") > 0)
        fill(finding, "; passed on by {passed_on} more", text);
}

static void append_finding(struct span finding, bool in_full, struct buffer *text)
{
    fill(finding, "{severity}: {kind} in {kernel}", text);
    if (!in_full && member_of(finding, "pc").text) {
        buffer_puts(text, " at");
        append_place(finding, text);
    }
    struct span origin = member_of(finding, "origin");
    if (!in_full && member_is_text(origin, "file"))
        fill(origin, ", from {/file}:{line}", text);
    buffer_puts(text, " (");
    summary_append_launches(finding, text);
    buffer_puts(text, ")\n");
    if (in_full) {
        append_details(finding, text);
        buffer_putc(text, '\n');
    }
}

static void append_findings(struct span findings, struct buffer *text)
{
    size_t brief = 0;
    for (struct span finding; value_next_item(&findings, &finding);) {
        bool in_full = span_count(span_of_buffer(text), '\n') < LINES_IN_FULL;
        if (in_full || brief++ < BRIEF_FINDINGS)
            append_finding(finding, in_full, text);
    }
    if (brief > BRIEF_FINDINGS)
        buffer_printf(text, "... and %zu more\n", brief - BRIEF_FINDINGS);
    if (brief > 0)
        buffer_putc(text, '\n');
}

void summary_append_verdict(struct span document, struct buffer *text)
{
    struct span summary = member_of(document, "summary");
    if (member_number(summary, "errors") > 0)
        fill(summary, "{errors} error{#errors}", text);
    else if (!span_is(member_of(summary, "checked_any"), "true"))
        buffer_puts(text, "Nothing was checked");
    else if (member_items(member_of(document, "coverage"), "not_checked").size > 0)
        buffer_puts(text, "No errors in what was checked");
    else
        buffer_puts(text, "No errors");
    if (member_number(summary, "warnings") > 0)
        fill(summary, ", {warnings} warning{#warnings}", text);
    if (member_number(summary, "notes") > 0)
        fill(summary, ", {notes} note{#notes}", text);
    if (member_number(summary, "suppressed") > 0)
        fill(summary, ", {suppressed} suppressed", text);
}

void summary_append_counts(struct span coverage, struct buffer *text)
{
    fill(coverage, member_number(coverage, "launches") == 1 ? "1 launch" : "{launches} launches",
         text);
    if (member_number(coverage, "processes") > 1)
        fill(coverage, " in {processes} processes", text);
    const char *separator = ": ";
    for (struct span rest = member_items(coverage, "analyses"), analysis;
         value_next_item(&rest, &analysis); separator = ", ") {
        buffer_puts(text, separator);
        fill(analysis, "{name} checked {checked}", text);
        if (member_number(analysis, "partly_checked") > 0)
            fill(analysis, " and {partly_checked} in part", text);
    }
    if (member_number(coverage, "unselected") > 0)
        fill(coverage, "; {unselected} not selected", text);
    if (member_number(coverage, "declined") > 0)
        fill(coverage, "; {declined} declined", text);
    if (member_number(coverage, "incomplete") > 0)
        fill(coverage, "; {incomplete} incomplete", text);
}

static void append_list(struct span items, const char *lead, size_t most, struct buffer *text)
{
    struct buffer scratch = {0};
    size_t count = 0;
    for (struct span item; value_next_item(&items, &item);) {
        if (count++ >= most)
            continue;
        buffer_puts(text, lead);
        plain_text_append(value_text(item, &scratch), text);
        buffer_putc(text, '\n');
    }
    if (count > most)
        buffer_printf(text, "%s... and %zu more\n", lead, count - most);
    buffer_free(&scratch);
}

void summary_write(struct span document, struct buffer *text)
{
    struct span coverage = member_of(document, "coverage");
    append_findings(member_items(document, "findings"), text);
    summary_append_verdict(document, text);
    buffer_putc(text, '\n');
    summary_append_counts(coverage, text);
    buffer_putc(text, '\n');
    append_list(member_items(coverage, "not_checked"), "Not checked: ", OMISSIONS_SHOWN, text);
    append_list(member_items(coverage, "notes"), "Note: ", NOTES_SHOWN, text);
}
