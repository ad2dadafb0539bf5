#include "run/origin.h"

#include "base/json/members.h"
#include "base/json/writer.h"
#include "run/inductor_line.h"
#include "run/native_line.h"
#include "run/python_files.h"

#include <inttypes.h>

static void free_site(struct call_site *site)
{
    free(site->file);
    free(site->function);
    free(site->operation);
    free(site->module);
    *site = (struct call_site){0};
}

static void drop_callers(struct origin *origin)
{
    for (size_t i = 0; i < origin->callers.count; i++)
        free(origin->callers.items[i].object);
    array_free(&origin->callers);
    free(origin->kernel);
    origin->kernel = NULL;
}

const struct call_site *origin_site(struct origin *origin)
{
    if (origin->callers.count > 0 && !origin->at.file && !origin->at.function)
        native_line_find(origin, &origin->at);
    drop_callers(origin);
    struct call_site *site = origin->forward.file ? &origin->forward : &origin->at;
    if (origin->generated.file)
        inductor_line_find(&origin->generated, site);
    free_site(&origin->generated);
    return site;
}

static void append_place(const struct call_site *site, struct buffer *text)
{
    if (site->file)
        buffer_printf(text, "%s:%" PRIu32 "%s", site->file, site->line,
                      site->function ? " in " : "");
    if (site->function)
        buffer_puts(text, site->function);
}

/* Appends "(first, prefix second)", or as much of it as there is. */
static void append_details(const char *first, const char *prefix, const char *second,
                           struct buffer *text)
{
    if (first || second)
        buffer_printf(text, " (%s%s%s%s)", first ? first : "", first && second ? ", " : "",
                      second ? prefix : "", second ? second : "");
}

void origin_describe(struct origin *origin, struct buffer *text)
{
    const struct call_site *site = origin_site(origin);
    bool has_place = site->file || site->function;
    if (origin->backward) {
        buffer_puts(text, "the backward pass");
        append_details(origin->backward, "", origin->at.operation, text);
        const struct call_site *own = &origin->at;
        if (site != own && own->file && owner_of_file(own->file) != OWNER_FRAMEWORK &&
            own->function && span_ends_with(span_of(own->function), "backward")) {
            buffer_puts(text, " at ");
            append_place(own, text);
            buffer_putc(text, ',');
        }
        buffer_puts(text, site == &origin->forward ? " of " : has_place ? " at " : "");
    }
    append_place(site, text);
    bool has_told_operation = origin->backward && site == &origin->at;
    if (has_place)
        append_details(has_told_operation ? NULL : site->operation, "in ", site->module, text);
    else if (site->operation && !has_told_operation)
        buffer_puts(text, site->operation);
}

static void put_text(struct buffer *json, const char *key, const char *text)
{
    if (text)
        json_put_string(json, key, text);
}

static void put_site(struct buffer *json, const struct call_site *site)
{
    put_text(json, "file", site->file);
    if (site->file)
        json_put_unsigned(json, "line", site->line);
    put_text(json, "function", site->function);
    put_text(json, "operator", site->operation);
    put_text(json, "module", site->module);
}

static void put_other_site(struct buffer *json, const char *key, const struct call_site *site)
{
    if (!site->file)
        return;
    json_open_object(json, key);
    put_site(json, site);
    json_close_object(json);
}

void origin_put(struct buffer *json, const struct origin *origin)
{
    put_site(json, &origin->at);
    put_text(json, "backward", origin->backward);
    put_other_site(json, "forward", &origin->forward);
    put_other_site(json, "generated", &origin->generated);
    if (origin->frames.count > 0)
        json_put_strings(json, "frames", (const char *const *)origin->frames.items,
                         origin->frames.count);
    if (origin->callers.count == 0)
        return;
    put_text(json, "kernel", origin->kernel);
    json_open_array(json, "callers");
    for (size_t i = 0; i < origin->callers.count; i++) {
        json_open_object(json, NULL);
        json_put_string(json, "object", origin->callers.items[i].object);
        json_put_unsigned(json, "address", origin->callers.items[i].address);
        json_put_unsigned(json, "modified", origin->callers.items[i].modified);
        json_close_object(json);
    }
    json_close_array(json);
}

static char *copy_member(struct span object, const char *name)
{
    return value_copy_string(member_of(object, name));
}

static struct call_site read_site(struct span object)
{
    uint64_t line = member_number(object, "line");
    return (struct call_site){
        .file = copy_member(object, "file"),
        .line = line <= UINT32_MAX ? (uint32_t)line : 0,
        .function = copy_member(object, "function"),
        .operation = copy_member(object, "operator"),
        .module = copy_member(object, "module"),
    };
}

void origin_read(struct origin *origin, struct span object)
{
    *origin = (struct origin){
        .at = read_site(object),
        .backward = copy_member(object, "backward"),
        .forward = read_site(member_of(object, "forward")),
        .generated = read_site(member_of(object, "generated")),
        .kernel = copy_member(object, "kernel"),
    };
    for (struct span rest = member_items(object, "frames"), item; value_next_item(&rest, &item);) {
        char *frame = value_copy_string(item);
        if (frame && !array_push(&origin->frames, frame))
            free(frame);
    }
    for (struct span rest = member_items(object, "callers"), item; value_next_item(&rest, &item);) {
        struct caller caller = {copy_member(item, "object"), member_number(item, "address"),
                                member_number(item, "modified")};
        if (caller.object && !array_push(&origin->callers, caller))
            free(caller.object);
    }
}

void origin_free(struct origin *origin)
{
    free_site(&origin->at);
    free_site(&origin->forward);
    free_site(&origin->generated);
    free(origin->backward);
    for (size_t i = 0; i < origin->frames.count; i++)
        free(origin->frames.items[i]);
    array_free(&origin->frames);
    drop_callers(origin);
    *origin = (struct origin){0};
}
