#include "report/causes.h"

#include "base/hash.h"
#include "base/util.h"
#include "run/job.h"
#include "run/origin.h"

#include <inttypes.h>

struct cause_key {
    uint64_t fingerprint;
    uint64_t suppressed_by; /* a rule's line, or 0 */
};

/* Which of two findings is listed first, and stands for the cause that they share. */
struct precedence {
    enum severity severity;
    uint64_t launch_id;
    const char *folder;
    size_t position; /* in its launch's report */
};

struct cause {
    struct precedence precedence;
    struct buffer members; /* of the first finding */
    uint64_t launches;
    uint64_t last_serial;
    ARRAY(const struct run_folder *) processes;

    /* Of NaNs and infinities. */
    bool is_source;     /* later launches may have theirs from it */
    bool may_pass_on;   /* so it may have its own from an earlier one */
    uint64_t led;       /* the launches in which it is the first finding */
    uint64_t passed_on; /* the launches that are folded under it */
    bool is_folded;
};

static int compare_precedence(const struct precedence *a, const struct precedence *b)
{
    if (a->severity != b->severity)
        return a->severity > b->severity ? -1 : 1;
    if (a->launch_id != b->launch_id)
        return compare_u64(a->launch_id, b->launch_id);
    int order = strverscmp(a->folder, b->folder);
    return order ? order : compare_u64(a->position, b->position);
}

static const struct call_site *site_of(const struct found_in *in)
{
    return in->launch && in->launch->origin ? origin_site(in->launch->origin) : NULL;
}

/* Calls members_fill for the place, and for each call that it was inlined into. */
static void fill_frames(struct span place, const char *pattern, char separator, struct buffer *out)
{
    struct span calls = member_items(place, "inlined_at");
    for (bool has_frame = member_is_text(place, "file"); has_frame;
         has_frame = value_next_item(&calls, &place)) {
        members_fill(place, pattern, NULL, out);
        buffer_putc(out, separator);
    }
}

static uint64_t hash_text(struct buffer *text)
{
    uint64_t hash = hash_mix(fnv1a(FNV_BASIS, text->data, text->size));
    text->size = 0;
    return hash;
}

static uint64_t hash_place(struct span place, struct buffer *text)
{
    fill_frames(place, "{/file}:{line}", ' ', text);
    if (text->size == 0)
        members_fill(place, "{pc}", NULL, text);
    return hash_text(text);
}

/* Users keep these in their suppression files, so what goes in must not change. */
static uint64_t fingerprint_of(struct span finding, const struct found_in *in, struct buffer *text)
{
    /* Either access of a race may come first, so the places are added. */
    uint64_t places = hash_place(finding, text);
    for (struct span rest = member_items(finding, "related"), other;
         value_next_item(&rest, &other);) {
        if (value_is_string(member_of(other, "role"), "other"))
            places += hash_place(other, text);
    }
    members_fill(finding, "{kind} {suspect} ", NULL, text);
    buffer_printf(text, "%s %" PRIx64, in->kernel, places);

    /* A NaN comes from the data, so each caller of a kernel is a cause of its own. */
    bool is_of_data = in->analysis == analysis_names[ANALYSIS_FIRST_NAN];
    const struct call_site *site = is_of_data ? site_of(in) : NULL;
    if (site && site->file)
        buffer_printf(text, " %s:%u", basename(site->file), site->line);
    return hash_text(text);
}

static void add_files(struct span place, struct buffer *files)
{
    fill_frames(place, "{file}", '\0', files);
    fill_frames(place, "{file}:{line}", '\0', files);
}

static size_t find_rule(struct causes *causes, struct span finding, const struct found_in *in,
                        uint64_t fingerprint)
{
    if (causes->suppressions->rules.count == 0)
        return 0;
    struct rule_subject subject = {0};
    struct buffer *texts = subject.texts;
    members_fill(finding, "{kind}", NULL, &texts[RULE_KIND]);
    buffer_putc(&texts[RULE_KIND], '\0');
    buffer_printf(&texts[RULE_FINGERPRINT], "%016" PRIx64 "%c", fingerprint, '\0');

    buffer_printf(&texts[RULE_KERNEL], "%.*s%c", (int)strcspn(in->kernel, "<"), in->kernel, '\0');
    const char *names[] = {in->kernel, in->unmangled_name, in->mangled_name};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (names[i])
            buffer_append(&texts[RULE_KERNEL], names[i], strlen(names[i]) + 1);
    }

    add_files(finding, &texts[RULE_FILE]);
    for (struct span rest = member_items(finding, "related"), other;
         value_next_item(&rest, &other);) {
        if (value_is_string(member_of(other, "role"), "other"))
            add_files(other, &texts[RULE_FILE]);
    }
    const struct call_site *site = site_of(in);
    if (site && site->file)
        buffer_printf(&texts[RULE_FILE], "%s%c%s:%u%c", site->file, '\0', site->file, site->line,
                      '\0');

    size_t line = suppressions_match(causes->suppressions, &subject);
    for (enum rule_field field = 0; field < RULE_FIELDS; field++)
        buffer_free(&texts[field]);
    return line;
}

static void put_number_if(struct buffer *json, const char *key, bool is_known, uint64_t number)
{
    if (is_known)
        json_put_unsigned(json, key, number);
    else
        json_put_null(json, key);
}

static void put_origin(const struct found_in *in, struct buffer *json)
{
    const struct call_site *site = site_of(in);
    struct buffer text = {0};
    if (site)
        origin_describe(in->launch->origin, &text);
    if (site && text.size > 0) {
        json_open_object(json, "origin");
        json_put_span(json, "text", span_of_buffer(&text));
        json_put_string(json, "file", site->file);
        put_number_if(json, "line", site->file != NULL, site->line);
        json_put_string(json, "function", site->function);
        json_put_string(json, "operator", site->operation);
        json_put_string(json, "module", site->module);
        json_put_string(json, "backward", in->launch->origin->backward);
        json_close_object(json);
    } else {
        json_put_null(json, "origin");
    }
    buffer_free(&text);
}

static void put_first(struct span finding, const struct found_in *in, struct buffer *json)
{
    json_put_value(json, NULL, value_inside(finding));
    if (!member_of(finding, "file").text) {
        json_put_null(json, "file");
        json_put_null(json, "line");
    }
    json_put_string(json, "analysis", in->analysis);
    json_put_string(json, "kernel", in->kernel);
    json_put_string(json, "unmangled_name", in->unmangled_name);
    put_origin(in, json);
    rank_put(json, "rank", run_rank_of(in->process->prefix));
    put_number_if(json, "launch_id", in->launch_id != UINT64_MAX, in->launch_id);
    if (in->base.text)
        json_put_span(json, "base", in->base);
    else
        json_put_null(json, "base");
}

static void count_launch(struct causes *causes, struct cause *cause, const struct found_in *in)
{
    cause->launches += cause->last_serial != causes->serial ? 1 + in->repeats : 0;
    cause->last_serial = causes->serial;
    size_t at = cause->processes.count;
    while (at > 0 && cause->processes.items[at - 1] != in->process)
        at--;
    if (at == 0)
        causes->failed |= !array_push(&cause->processes, in->process);
}

void causes_add(struct causes *causes, struct span findings, const struct found_in *in)
{
    causes->by_key.item_size = sizeof(struct cause);
    causes->serial++;
    struct buffer scratch = {0};
    struct precedence precedence = {.launch_id = in->launch_id, .folder = in->process->prefix};
    bool is_first = true;
    for (struct span finding; value_next_item(&findings, &finding); precedence.position++) {
        precedence.severity = finding_severity(finding);
        bool is_open_question =
            finding_is_omission(finding) && member_items(finding, "related").size > 0;
        bool passes_on = value_is_string(member_of(finding, "kind"), FINDING_PASSED_ON);
        if (precedence.severity == SEVERITY_NOTE && !is_open_question && !(passes_on && is_first))
            continue;
        struct cause_key key = {fingerprint_of(finding, in, &scratch), 0};
        key.suppressed_by = find_rule(causes, finding, in, key.fingerprint);
        struct cause *cause = dictionary_add(&causes->by_key, KEY_OF(key));
        causes->failed |= !cause || scratch.failed;
        if (!cause)
            break;
        if (cause->launches == 0 || compare_precedence(&precedence, &cause->precedence) < 0) {
            cause->precedence = precedence;
            cause->members.size = 0;
            put_first(finding, in, &cause->members);
            cause->may_pass_on =
                passes_on || span_is(member_of(finding, FINDING_MAY_BE_PASSED_ON), "true");
            cause->is_source = in->analysis == analysis_names[ANALYSIS_FIRST_NAN] &&
                               (passes_on || precedence.severity == SEVERITY_ERROR);
        }
        cause->led += is_first ? 1 + in->repeats : 0;
        is_first = false;
        count_launch(causes, cause, in);
    }
    buffer_free(&scratch);
}

static int in_order(const struct dictionary *causes, size_t left, size_t right)
{
    const struct cause *a = dictionary_item(causes, left), *b = dictionary_item(causes, right);
    int order = compare_precedence(&a->precedence, &b->precedence);
    return order ? order : compare_u64(left, right);
}

/* The ranks of a job send each other their numbers. */
static bool can_reach(const struct cause *source, const struct cause *cause)
{
    for (size_t i = 0; i < source->processes.count; i++) {
        const struct run_folder *from = source->processes.items[i];
        if (strcmp(from->prefix, cause->precedence.folder) == 0 ||
            (run_rank_of(from->prefix) != NO_RANK &&
             run_rank_of(cause->precedence.folder) != NO_RANK))
            return true;
    }
    return false;
}

/* A source comes first in the order, so no finding is folded under a lesser one. Only a note is
   folded under one that is suppressed, which would otherwise hide every later error. */
static void fold_nans(struct causes *causes, const size_t *order)
{
    for (size_t i = 0; i < causes->by_key.count; i++) {
        struct cause *cause = dictionary_item(&causes->by_key, order[i]);
        for (size_t at = 0; cause->may_pass_on && !cause->is_folded && at < i; at++) {
            struct cause *source = dictionary_item(&causes->by_key, order[at]);
            struct cause_key key;
            dictionary_copy_key(&causes->by_key, order[at], &key);
            cause->is_folded =
                source->is_source && !source->is_folded &&
                source->precedence.launch_id < cause->precedence.launch_id &&
                (!key.suppressed_by || cause->precedence.severity == SEVERITY_NOTE) &&
                can_reach(source, cause);
            source->passed_on += cause->is_folded ? cause->led : 0;
        }
    }
}

static void put_cause(const struct cause *cause, struct cause_key key, struct buffer *json)
{
    json_open_object(json, NULL);
    json_put_all(json, &cause->members);
    json_put_format(json, "fingerprint", "%016" PRIx64, key.fingerprint);
    json_put_unsigned(json, "count", cause->launches);
    if (cause->is_source)
        json_put_unsigned(json, "passed_on", cause->passed_on);
    json_put_unsigned(json, "processes", cause->processes.count);
    json_open_array(json, "ranks");
    for (size_t i = 0; i < cause->processes.count; i++) {
        int rank = run_rank_of(cause->processes.items[i]->prefix);
        if (rank != NO_RANK)
            json_put_signed(json, NULL, rank);
    }
    json_close_array(json);
    if (key.suppressed_by)
        json_put_unsigned(json, "suppressed_by", key.suppressed_by);
    json_close_object(json);
}

void causes_put(struct causes *causes, struct buffer *json)
{
    size_t *order = dictionary_sort(&causes->by_key, in_order);
    json->failed |= !order || causes->failed;
    if (order)
        fold_nans(causes, order);
    for (int is_suppressed = 0; order && is_suppressed <= 1; is_suppressed++) {
        json_open_array(json, is_suppressed ? "suppressed" : "findings");
        for (size_t i = 0; i < causes->by_key.count; i++) {
            const struct cause *cause = dictionary_item(&causes->by_key, order[i]);
            struct cause_key key;
            dictionary_copy_key(&causes->by_key, order[i], &key);
            if ((key.suppressed_by != 0) != is_suppressed || cause->is_folded)
                continue;
            ++*(is_suppressed ? &causes->suppressed : &causes->counts[cause->precedence.severity]);
            put_cause(cause, key, json);
        }
        json_close_array(json);
    }
    free(order);
}

void causes_free(struct causes *causes)
{
    for (size_t i = 0; i < causes->by_key.count; i++) {
        struct cause *cause = dictionary_item(&causes->by_key, i);
        buffer_free(&cause->members);
        array_free(&cause->processes);
    }
    dictionary_free(&causes->by_key);
}
