#include "analysis/hang/as_findings.h"

#include "analysis/hang/explanation.h"
#include "analysis/table.h"
#include "base/json/members.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    GROUPS_IN_MESSAGE = 4,
};

/* A finding in the making. */
struct draft_finding {
    struct buffer message;
    struct buffer related; /* items */
    struct span related_pcs[FINDING_MAX_RELATED];
    unsigned related_count;
};

static void copy_members(struct span object, const char *names, struct buffer *json)
{
    struct span rest = span_of(names);
    for (struct span name; list_take(&rest, &name);) {
        struct span value = value_member(object, name);
        if (value.text)
            json_put_field(json, (struct field){name, value});
    }
}

/* An explanation lists a place's whole `source`, where a finding has the innermost line apart. */
static void put_place(struct span place, struct buffer *json)
{
    copy_members(place, "pc,sass", json);
    struct span outer = member_items(place, "source"), innermost;
    if (!value_next_item(&outer, &innermost))
        return;
    copy_members(innermost, "line,file,function", json);
    json_open_array(json, "inlined_at");
    buffer_append(json, outer.text, outer.size);
    json_close_array(json);
}

static void relate(struct draft_finding *draft, struct span role, struct span place)
{
    struct span pc = member_of(place, "pc");
    for (unsigned i = 0; i < draft->related_count; i++) {
        if (span_equal(draft->related_pcs[i], pc))
            return;
    }
    if (!pc.text || draft->related_count == FINDING_MAX_RELATED)
        return;
    draft->related_pcs[draft->related_count++] = pc;
    json_open_object(&draft->related, NULL);
    json_put_span(&draft->related, "role", role);
    put_place(place, &draft->related);
    json_close_object(&draft->related);
}

static struct draft_finding begin_finding(struct stop stop)
{
    struct draft_finding draft = {0};
    if (stop.reason && *stop.reason)
        buffer_printf(&draft.message, "%c%s.\n", toupper((uint8_t)*stop.reason), stop.reason + 1);
    return draft;
}

/* Leaves the object open. */
static void put_finding(struct draft_finding *draft, const char *kind, bool is_error,
                        struct span place, struct buffer *json)
{
    json_open_object(json, NULL);
    json_put_string(json, "kind", kind);
    json_put_string(json, "severity", severity_names[is_error ? SEVERITY_ERROR : SEVERITY_WARNING]);
    json_put_unsigned(json, "weight", member_number(place, "warp_count"));
    json_put_span(json, "message", span_trim(span_of(buffer_string(&draft->message))));
    put_place(place, json);
    json_open_array(json, "related");
    json_put_all(json, &draft->related);
    json_close_array(json);
    json->failed |= draft->message.failed;
    buffer_free(&draft->message);
    buffer_free(&draft->related);
}

static const struct wording *wording_of(const struct wording *list, struct span name)
{
    static const struct wording unknown = {"stopped", "Stopped"};
    while (list->name && !value_is_string(name, list->name))
        list++;
    return list->name ? list : &unknown;
}

static void say(struct draft_finding *draft, struct span object, const char *pattern)
{
    members_fill(object, pattern, NULL, &draft->message);
}

static void say_wait(struct draft_finding *draft, struct span wait)
{
    struct span lacks = member_of(wait, "lacks");
    if (member_of(wait, "value").text)
        say(draft, wait, " It reads {kind} {address}, which holds {value}.");
    else if (member_of(wait, "address").text && !member_of(wait, "parity").text)
        say(draft, wait, " It reads {kind} {address}.");
    if (value_is_string(lacks, "init"))
        say(draft, wait, " No warp has initialised it.");
    if (value_is_string(lacks, "arrivals"))
        say(draft, wait, " Phase {phase} has had {arrived} of {needed} arrivals.");
    if (value_is_string(lacks, "bytes"))
        say(draft, wait, " Phase {phase} has all its arrivals, so it waits for bytes.");
    if (member_of(wait, "copied_bytes").text)
        say(draft, wait, " It expects {expected_bytes} bytes, and copies bring {copied_bytes}.");

    struct span rest = span_of("last_write,last_expectation,last_copy,last_arrival,init");
    for (struct span role; list_take(&rest, &role);)
        relate(draft, role, value_member(wait, role));
}

/* The groups come with the likeliest wait first. */
void findings_put_hang(struct span document, struct stop stop, struct buffer *json)
{
    struct draft_finding draft = begin_finding(stop);
    struct span first = {0}, rest = member_items(document, "groups"), group;
    for (int told = 0; told < GROUPS_IN_MESSAGE && value_next_item(&rest, &group);) {
        const struct wording *state = wording_of(group_states, member_of(group, "state"));
        if (value_is_string(member_of(group, "state"), "exited"))
            continue;
        if (told++ == 0)
            first = group;
        else
            relate(&draft, span_of(state->name), group);
        buffer_puts(&draft.message, state->words);
        say(&draft, group, ": {warp_count} warp{#warp_count}.");
        struct span polls = member_items(group, "polls"), wait = member_of(group, "barrier");
        value_next_item(&polls, &wait);
        say_wait(&draft, wait);
        buffer_putc(&draft.message, '\n');
    }
    struct span reason = span_of(stop.reason ? stop.reason : "");
    put_finding(&draft, span_is(reason, REASON_WAIT_ENDED) ? "stall" : "hang",
                stop_is_hang(stop.kind) || span_take(&reason, REASON_OPEN_WAIT), first, json);
    json_close_object(json);
}

static const char *kind_of_stop(struct stop stop)
{
    return stop_is_fault(stop.kind) ? "fault" : stop_is_hang(stop.kind) ? "hang" : "unfinished";
}

static void put_suspect(struct span suspect, struct span others, bool is_proved, struct stop stop,
                        struct buffer *json)
{
    struct draft_finding draft = begin_finding(stop);
    const struct wording *kind = wording_of(suspect_kinds, member_of(suspect, "kind"));
    if (suspect.text) {
        buffer_puts(&draft.message, kind->words);
        say(&draft, suspect, ": {warp_count} warp{#warp_count}.");
    }
    struct span addresses = member_items(suspect, "addresses"), address;
    if (value_next_item(&addresses, &address)) {
        say(&draft, suspect, " One uses {size} bytes at ");
        value_append_text(address, &draft.message);
        buffer_putc(&draft.message, '.');
    }
    if (!is_proved && stop_is_fault(stop.kind))
        buffer_puts(&draft.message, "\nNo record proves that this launch is the cause.");
    for (struct span other; value_next_item(&others, &other);)
        relate(&draft, span_of(kind->name), other);

    put_finding(&draft, is_proved ? "fault" : kind_of_stop(stop),
                is_proved || stop_is_fault(stop.kind) || stop_is_hang(stop.kind), suspect, json);
    if (suspect.text)
        json_put_string(json, "suspect", kind->name);
    json_close_object(json);
}

/* Each suspect that a record proves is a finding. Otherwise they are one together, as in a launch
 * that hung, which a bad access would have ended. */
void findings_put_fault(struct span document, struct stop stop, struct buffer *json)
{
    struct span rest = member_items(document, "suspects"), suspect = {0};
    bool is_proved = value_next_item(&rest, &suspect) &&
                     span_is(member_of(document, "is_known"), "true") && !stop_is_hang(stop.kind);
    do
        put_suspect(suspect, is_proved ? (struct span){0} : rest, is_proved, stop, json);
    while (is_proved && value_next_item(&rest, &suspect));
}

void findings_put_stop(struct stop stop, bool is_checked, struct buffer *json)
{
    struct draft_finding draft = begin_finding(stop);
    enum analysis_kind kind =
        stop_is_fault(stop.kind) ? ANALYSIS_FLIGHT_RECORDER : ANALYSIS_DEADLOCK;
    buffer_printf(&draft.message, "This launch had not ended. Run %s%s to find the place.",
                  is_checked ? "with --thorough" : "under -a ",
                  is_checked ? "" : analysis_names[kind]);
    put_finding(&draft, kind_of_stop(stop), true, (struct span){0}, json);
    json_close_object(json);
}

void findings_put_stall(uint64_t seconds, bool has_ended, struct buffer *json)
{
    struct draft_finding draft = {0};
    buffer_printf(&draft.message,
                  has_ended ? "This launch took %" PRIu64 " seconds to end."
                            : "This launch ran for over %" PRIu64 " seconds, and was not seen to "
                              "end.\nRun with --thorough to find the place.",
                  seconds);
    put_finding(&draft, has_ended ? "stall" : "hang", !has_ended, (struct span){0}, json);
    json_close_object(json);
}
