#include "compare/ranks/paths.h"

#include "base/dictionary.h"
#include "base/hash.h"
#include "base/json/writer.h"
#include "base/util.h"
#include "code/kernel_code.h"
#include "compare/ranks/steps.h"
#include "trace/native_layout.h"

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
    json_open_object(json, NULL);
    json_put_unsigned(json, "fingerprint", sum);
    json_put_string(json, "incomplete", incomplete);
    json_close_object(json);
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

struct divergence {
    uint64_t differing_warps;
    uint32_t warp;
    uint32_t lane;
};

static void note_warp(struct divergence *divergence, uint32_t warp, const struct warp_hashes *one,
                      const struct warp_hashes *other)
{
    uint32_t lane = 0;
    while (lane < WARP_LANES && one->lanes[lane] == other->lanes[lane])
        lane++;
    if (lane < WARP_LANES && (divergence->differing_warps++ == 0 || warp < divergence->warp)) {
        divergence->warp = warp;
        divergence->lane = lane;
    }
}

static void compare_hashes(const struct dictionary warps[2], struct divergence *divergence)
{
    static const struct warp_hashes never_ran;
    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < warps[side].count; i++) {
            uint32_t warp;
            dictionary_copy_key(&warps[side], i, &warp);
            const struct warp_hashes *other = dictionary_find(&warps[!side], KEY_OF(warp));
            if (side == 0 || !other)
                note_warp(divergence, warp, dictionary_item(&warps[side], i),
                          other ? other : &never_ran);
        }
    }
}

static bool find_divergence(const char *const paths[2], const struct trace_reader_options *options,
                            struct divergence *divergence, struct error *err)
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
        compare_hashes(warps, divergence);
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

static bool follow(struct follower *follower, const struct divergence *divergence,
                   struct error *err)
{
    struct step *step = &follower->step;
    enum read_result result;
    do
        result = steps_next(&follower->steps, step, err);
    while (result == READ_ENTRY &&
           (step->warp != divergence->warp || !(step->lanes & BIT(divergence->lane))));
    follower->has_ended = result == READ_END;
    return result == READ_ENTRY || result == READ_END;
}

struct place {
    bool exists;
    uint32_t opcode_id;
    struct buffer members; /* "pc" and "sass" */
};

static void note_place(struct place *place, struct follower *follower)
{
    static const char *const names[] = {"pc", "sass"};
    place->exists = !follower->has_ended;
    place->members.size = 0;
    for (size_t i = 0; place->exists && i < COUNT_OF(names); i++) {
        struct span value = trace_reader_field(follower->steps.reader, span_of(names[i]));
        json_put_value(&place->members, names[i], value);
        place->opcode_id = follower->step.record->opcode_id;
    }
}

/* In the form that explanations give a place. */
static void append_place(const char *name, const struct place *place,
                         const struct kernel_code *code, struct buffer *json)
{
    if (!place->exists) {
        json_put_null(json, name);
        return;
    }
    json_open_object(json, name);
    json_put_all(json, &place->members);
    json_open_array(json, "source");
    const struct source_place *source = kernel_code_place(code, place->opcode_id);
    for (; source; source = source->inlined_at) {
        json_open_object(json, NULL);
        json_put_string(json, "file", source->file);
        json_put_unsigned(json, "line", source->line);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static bool append_places(struct follower followers[2], const struct divergence *divergence,
                          struct buffer *json, struct error *err)
{
    struct place place = {0};
    bool ok;
    while (
        (ok = follow(&followers[0], divergence, err) && follow(&followers[1], divergence, err)) &&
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
    const struct divergence *divergence = context;
    return bounds->first_warp <= divergence->warp && divergence->warp <= bounds->last_warp;
}

bool paths_first_difference(const char *path, const char *usual_path,
                            const struct trace_reader_options *options, struct buffer *json,
                            struct error *err)
{
    struct divergence divergence = {0};
    if (!find_divergence((const char *const[]){path, usual_path}, options, &divergence, err))
        return false;
    if (divergence.differing_warps == 0) {
        json_put_null(json, NULL);
        return true;
    }

    struct trace_reader_options narrow = {.wants_chunk = holds_warp, .context = &divergence};
    struct follower followers[2] = {0};
    json_open_object(json, NULL);
    json_put_unsigned(json, "warp", divergence.warp);
    json_put_unsigned(json, "lane", divergence.lane);
    json_put_unsigned(json, "differing_warps", divergence.differing_warps);
    bool ok = steps_open(&followers[0].steps, path, &narrow, err) &&
              steps_open(&followers[1].steps, usual_path, &narrow, err) &&
              append_places(followers, &divergence, json, err);
    json_close_object(json);
    steps_close(&followers[0].steps);
    steps_close(&followers[1].steps);
    return ok;
}
