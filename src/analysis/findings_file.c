#include "analysis/findings_file.h"

#include "analysis/hang/as_findings.h"
#include "analysis/hang/explanation.h"
#include "base/file.h"
#include "base/json/scan.h"

enum {
    MAX_FILE_BYTES = 64 << 20,
};

int findings_file_analysis(const char *name)
{
    for (int kind = 0; analysis_table[kind]; kind++) {
        const struct analysis *analysis = analysis_table[kind];
        if (analysis->start && analysis->report != REPORT_TABLE &&
            span_ends_with(span_of(name), analysis->file_suffix))
            return kind;
    }
    return -1;
}

bool finding_is_omission(struct span finding)
{
    struct span kind = member_of(finding, "kind");
    return value_is_string(kind, "not_modelled") || value_is_string(kind, "unknown");
}

static bool read_explanation(struct findings_file *file, struct span document, struct error *err)
{
    bool is_hang = value_opens_with(member_of(document, "groups"), '[');
    if (!is_hang && !value_opens_with(member_of(document, "suspects"), '['))
        return fail(err, "it has no list of findings, groups or suspects");
    file->kernel = member_of(document, "kernel");
    file->launch_id = member_of(document, "launch_id");

    struct buffer cause = {0};
    members_fill(document, "{cause}", NULL, &cause);
    /* An excerpt is only of the trace; the explanation was made from all the records. */
    char *excerpt = strstr(buffer_string(&cause), ", and " REASON_EXCERPT);
    if (excerpt)
        *excerpt = '\0';
    struct stop stop = stop_from_reason(cause.size > 0 ? buffer_string(&cause) : NULL);
    (is_hang ? findings_put_hang : findings_put_fault)(document, stop, &file->converted);
    bool ok = !cause.failed && !file->converted.failed;
    buffer_free(&cause);
    file->findings = span_of_buffer(&file->converted);
    return ok || fail_memory(err);
}

static bool read_findings(struct findings_file *file, struct span document, struct error *err)
{
    file->kernel = member_of(document, "unmangled_name");
    file->mangled_name = member_of(document, "mangled_name");
    if (member_is_text(document, "incomplete"))
        file->incomplete = member_of(document, "incomplete");
    file->findings = member_items(document, "findings");
    struct span rest = file->findings, finding;
    for (size_t i = 0; value_next_item(&rest, &finding); i++) {
        if (!member_is_text(finding, "kind") ||
            value_choice(member_of(finding, "severity"), severity_names) < 0)
            return fail(err, "findings[%zu] lacks its kind or severity", i);
    }
    return true;
}

static bool parse(struct findings_file *file, struct error *err)
{
    /* The scanner takes one line. */
    for (size_t i = 0; i < file->text.size; i++) {
        if (file->text.data[i] == '\n')
            file->text.data[i] = '\r';
    }
    if (!scan_value(&file->text))
        return fail(err, "it is not JSON, or is cut off");
    struct span document = span_of_buffer(&file->text);
    bool has_findings = value_opens_with(member_of(document, "findings"), '[');
    int version = has_findings ? FINDINGS_VERSION : EXPLANATION_VERSION;
    if (member_number(document, "version") != (uint64_t)version)
        return fail(err, "this release reads reports of version %d only", version);
    return (has_findings ? read_findings : read_explanation)(file, document, err) &&
           (value_opens_with(file->kernel, '"') || fail(err, "it names no kernel"));
}

bool findings_file_read(struct findings_file *file, const char *path, struct error *err)
{
    *file = (struct findings_file){.text = file->text, .converted = file->converted};
    file->text.size = file->converted.size = 0;
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return fail(err, "%s: not a regular file", path);
    return file_read(path, MAX_FILE_BYTES, &file->text, err) &&
           (parse(file, err) || fail_at(err, "%s", path));
}

void findings_file_free(struct findings_file *file)
{
    buffer_free(&file->text);
    buffer_free(&file->converted);
}
