#include "probes/table.h"

#include "base/util.h"

/* Every probe, in the order of their code. The rows of those that have a mode are in base/modes.h.
 */
#define PROBES(X)                                                                                  \
    X(, , , torture_probe)                                                                         \
    MODES(X)                                                                                       \
    X(, , , marks_probe)                                                                           \
    X(, , , count_probe)                                                                           \
    X(, , , pause_probe)

#define AS_DECLARATION(mode, name, payload, symbol) extern const struct probe symbol;
#define AS_ADDRESS(mode, name, payload, symbol) &(symbol),

PROBES(AS_DECLARATION)
static const struct probe *const probes[] = {PROBES(AS_ADDRESS)};
_Static_assert(COUNT_OF(probes) <= MAX_PROBES, "a set has room for every probe");

enum {
    MASK_CHUNK_BYTES = 2048,
    VALUE_CHUNK_BYTES = 8192,
};

struct probe_set probes_choose(const struct probe_options *options)
{
    struct probe_set set = {
        .options = *options,
        .chunk_size = options->modes & VALUE_MODES ? VALUE_CHUNK_BYTES : MASK_CHUNK_BYTES,
    };
    bool sends_often = false;
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        const struct probe *probe = probes[i];
        if (probe->is_on ? !probe->is_on(options) : !(options->modes & BIT(probe->mode)))
            continue;
        set.probes[set.count++] = probe;
        uint32_t regions =
            probe->parameter_regions ? probe->parameter_regions : BIT(PARAMETER_CHANNEL);
        set.parameter_regions |= regions;
        sends_often |= regions & BIT(PARAMETER_CHANNEL) && !probe->sends_rarely;
        if (probe->leads)
            set.leading_modes |= BIT(probe->mode);
        if (probe->size_chunks)
            probe->size_chunks(&set);
    }
    set.is_quiet = probe_set_uses(&set, PARAMETER_CHANNEL) &&
                   (options->samples || (!sends_often && !options->selects_warps));
    return set;
}
