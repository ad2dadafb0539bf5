/* The property that the unit tests and the fuzzer check of any bytes: each kernel is declined with
   a reason, or is rewritten to code that passes the verifier and a plan that readers accept. */
#pragma once

#include "config/probes.h"
#include "cubin_round_trip.h"
#include "rewrite/rewrite.h"

static inline struct config random_config(uint64_t *seed)
{
    struct config config;
    config_defaults(&config);
    uint64_t choice = next_random(seed);
    uint32_t all_modes = BIT(MODE_TMA + 1) - 1;
    config.modes = choice & 1 ? BIT((choice >> 8) % (MODE_TMA + 1)) : (choice >> 8) % all_modes + 1;
    config.after_modes = choice >> 24 & all_modes & ~BIT(MODE_OPCODE);
    if ((choice >> 48) % 4 == 0) {
        config.modes = choice & 2 ? config.modes : 0;
        config.analyses = BIT(ANALYSIS_PROFILE);
        return config;
    }
    config.tortures = (choice >> 52) % 16 == 0;
    config.warps.first = choice >> 1 & 1;
    if (choice >> 2 & choice >> 3 & 1) {
        config.instr_begin = choice >> 32 & 0x1f;
        config.instr_end = choice >> 40 & 0xff;
    }
    return config;
}

static inline bool require_twin_or_reason(const struct cubin *cubin,
                                          const struct cubin_function *kernel, uint64_t *seed)
{
    struct config config = random_config(seed);
    struct cubin_edit *edit = cubin_edit_new(cubin);
    struct twin_code twin;
    struct error err = {0};
    struct buffer image = {0};
    struct probe_set probes = config_probes(&config);
    bool is_rewritten = rewrite_kernel(cubin, kernel, &probes, edit, &twin, &err);
    bool is_sound = err.message[0] != '\0' && !strstr(err.message, "failed verification");
    if (is_rewritten) {
        is_sound = wire_plan_check(&twin.plan, twin.instruction_count, &err) &&
                   cubin_edit_write(edit, &image, &err);
        struct cubin *written = is_sound ? cubin_parse(image.data, image.size, &err) : NULL;
        is_sound = written != NULL;
        cubin_free(written);
    }
    if (!is_sound)
        fprintf(stderr, "%s, modes %#x: %s\n", kernel->name, config.modes, err.message);
    REQUIRE(is_sound);
    twin_code_free(&twin);
    buffer_free(&image);
    cubin_edit_free(edit);
    return is_rewritten;
}

/* Returns how many kernels were rewritten. */
static inline unsigned require_sound_rewrites(const void *bytes, size_t size, uint64_t seed)
{
    struct error err;
    struct cubin *cubin = cubin_parse(bytes, size, &err);
    unsigned count = 0;
    for (size_t i = 0; cubin && i < cubin_function_count(cubin); i++) {
        const struct cubin_function *function = cubin_function_at(cubin, i);
        count += function->is_kernel && require_twin_or_reason(cubin, function, &seed);
    }
    cubin_free(cubin);
    return count;
}
