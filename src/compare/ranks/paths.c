#include "compare/ranks/paths.h"

#include "base/dictionary.h"
#include "base/hash.h"
#include "base/util.h"
#include "code/kernel_code.h"
#include "compare/ranks/steps.h"
#include "trace/native_layout.h"

#include <inttypes.h>

struct warp_hashes {
    uint32_t lanes[WARP_LANES];
};

/* Written without branches, so that it runs on several lanes at once. */
static void advance(struct warp_hashes *warp, const struct step *step)
{
    uint32_t salt = (uint32_t)hash_mix(step->instruction + 1);
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        uint32_t next = (warp->lanes[lane] ^ salt) * UINT32_C(0x9e3779b1);
        warp->lanes[lane] = step->lanes >> lane & 1 ? next ^ next >> 15 : warp->lanes[lane];
    }
}

/* Fills a dictionary from warps to their struct warp_hashes. */
static bool hash_threads(struct steps *steps, struct dictionary *warps, struct error *err)
{
    struct warp_hashes *hashes = NULL;
    struct step step;
    enum read_result result;
    warps->item_size = sizeof *hashes;
    for (uint32_t warp = 0; (result = steps_next(steps, &step, err)) == READ_ENTRY;) {
        if (!hashes || step.warp != warp) {
            warp = step.warp;
            hashes = dictionary_add(warps, KEY_OF(warp));
        }
        if (!hashes)
            return fail_memory(err);
        advance(hashes, &step);
    }
    return result == READ_END;
}

static void append_fingerprint(const struct dictionary *warps, const char *incomplete,
                               struct buffer *json)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < warps->count; i++) {
        struct span id = dictionary_key(warps, i);
        uint64_t hash = fnv1a(FNV_BASIS, id.text, id.size);
        sum += hash_mix(fnv1a(hash, dictionary_item(warps, i), warps->item_size));
    }
    buffer_printf(json, "{\"fingerprint\":%" PRIu64 ",\"incomplete\":", sum);
    if (incomplete)
        value_append_string(span_of(incomplete), json);
    buffer_puts(json, incomplete ? "}" : "null}");
}

bool paths_fingerprint(const char *path, const struct trace_reader_options *options,
                       struct buffer *json, struct error *err)
{
    struct steps steps;
    struct dictionary warps = {0};
    bool ok = steps_open(&steps, path, options, err) && hash_threads(&steps, &warps, err);
    if (ok)
        append_fingerprint(&warps, trace_reader_incomplete(steps.reader), json);
    dictionary_free(&warps);
    steps_close(&steps);
    return ok;
}

struct parting {
    uint64_t differing_warps;
    uint32_t warp;
    uint32_t lane;
};

static void note_warp(struct parting *parting, uint32_t warp, const struct warp_hashes *one,
                      const struct warp_hashes *other)
{
    uint32_t lane = 0;
    while (lane < WARP_LANES && one->lanes[lane] == other->lanes[lane])
        lane++;
    if (lane < WARP_LANES && (parting->differing_warps++ == 0 || warp < parting->warp)) {
        parting->warp = warp;
        parting->lane = lane;
    }
}

static void compare_hashes(const struct dictionary warps[2], struct parting *parting)
{
    static const struct warp_hashes never_ran;
    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < warps[side].count; i++) {
            uint32_t warp;
            dictionary_copy_key(&warps[side], i, &warp);
            const struct warp_hashes *other = dictionary_find(&warps[!side], KEY_OF(warp));
            if (side == 0 || !other)
                note_warp(parting, warp, dictionary_item(&warps[side], i),
                          other ? other : &never_ran);
        }
    }
}

static bool find_parting(const char *const paths[2], const struct trace_reader_options *options,
                         struct parting *parting, struct error *err)
{
    struct dictionary warps[2] = {0};
    bool ok = true;
    for (int side = 0; ok && side < 2; side++) {
        struct steps steps;
        ok = steps_open(&steps, paths[side], options, err) &&
             hash_threads(&steps, &warps[side], err);
        steps_close(&steps);
    }
    if (ok)
        compare_hashes(warps, parting);
    dictionary_free(&warps[0]);
    dictionary_free(&warps[1]);
    return ok;
}

/* One thread's place in one trace. */
struct follower {
    struct steps steps;
    bool has_ended;
    struct step step;
};

static bool follow(struct follower *follower, const struct parting *parting, struct error *err)
{
    struct step *step = &follower->step;
    enum read_result result;
    do
        result = steps_next(&follower->steps, step, err);
    while (result == READ_ENTRY &&
           (step->warp != parting->warp || !(step->lanes & BIT(parting->lane))));
    follower->has_ended = result == READ_END;
    return result == READ_ENTRY || result == READ_END;
}

struct place {
    bool exists;
    uint32_t opcode_id;
    struct buffer members; /* "pc" and "sass", each with a comma after it */
};

static void note_place(struct place *place, struct follower *follower)
{
    static const char *const names[] = {"pc", "sass"};
    place->exists = !follower->has_ended;
    place->members.size = 0;
    for (size_t i = 0; place->exists && i < COUNT_OF(names); i++) {
        struct span value = trace_reader_field(follower->steps.reader, span_of(names[i]));
        value = value.text ? value : span_of("null");
        buffer_printf(&place->members, "\"%s\":%.*s,", names[i], SPAN_ARGS(value));
        place->opcode_id = follower->step.record->opcode_id;
    }
}

/* In the form that explanations give a place. */
static void append_place(const char *name, struct place *place, const struct kernel_code *code,
                         struct buffer *json)
{
    buffer_printf(json, ",\"%s\":", name);
    if (!place->exists) {
        buffer_puts(json, "null");
        return;
    }
    buffer_printf(json, "{%s\"source\":[", buffer_string(&place->members));
    const struct source_place *source = kernel_code_place(code, place->opcode_id);
    for (; source; source = source->inlined_at) {
        buffer_puts(json, "{\"file\":");
        value_append_string(span_of(source->file), json);
        buffer_printf(json, ",\"line\":%" PRIu32 "}%s", source->line,
                      source->inlined_at ? "," : "");
    }
    buffer_puts(json, "]}");
    json->failed |= place->members.failed;
}

static bool append_places(struct follower followers[2], const struct parting *parting,
                          struct buffer *json, struct error *err)
{
    struct place place = {0};
    bool ok;
    while ((ok = follow(&followers[0], parting, err) && follow(&followers[1], parting, err)) &&
           !followers[0].has_ended && !followers[1].has_ended &&
           followers[0].step.instruction == followers[1].step.instruction)
        note_place(&place, &followers[0]);

    if (ok) {
        const struct trace_reader *reader = followers[0].steps.reader;
        const struct trace_launch *launch = trace_reader_launch(reader);
        struct error ignored;
        struct kernel_code *code =
            launch ? kernel_code_open(launch->kernel, trace_reader_name(reader), &ignored) : NULL;
        append_place("after", &place, code, json);
        note_place(&place, &followers[0]);
        append_place("instruction", &place, code, json);
        note_place(&place, &followers[1]);
        append_place("expected", &place, code, json);
        kernel_code_free(code);
    }
    buffer_free(&place.members);
    return ok;
}

static bool holds_warp(void *context, const struct native_span *bounds)
{
    const struct parting *parting = context;
    return bounds->first_warp <= parting->warp && parting->warp <= bounds->last_warp;
}

bool paths_first_difference(const char *path, const char *usual_path,
                            const struct trace_reader_options *options, struct buffer *json,
                            struct error *err)
{
    struct parting parting = {0};
    if (!find_parting((const char *const[]){path, usual_path}, options, &parting, err))
        return false;
    if (parting.differing_warps == 0) {
        buffer_puts(json, "null");
        return true;
    }

    struct trace_reader_options narrow = {.wants_chunk = holds_warp, .context = &parting};
    struct follower followers[2] = {0};
    buffer_printf(json, "{\"warp\":%" PRIu32 ",\"lane\":%" PRIu32 ",\"differing_warps\":%" PRIu64,
                  parting.warp, parting.lane, parting.differing_warps);
    bool ok = steps_open(&followers[0].steps, path, &narrow, err) &&
              steps_open(&followers[1].steps, usual_path, &narrow, err) &&
              append_places(followers, &parting, json, err);
    buffer_putc(json, '}');
    steps_close(&followers[0].steps);
    steps_close(&followers[1].steps);
    return ok;
}
