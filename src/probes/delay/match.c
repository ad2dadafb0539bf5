#include "probes/delay/match.h"

#include "base/demangle.h"
#include "base/hash.h"
#include "base/span.h"

#include <stdlib.h>

uint64_t delay_checksum(const struct cubin_function *function)
{
    uint64_t checksum = fnv1a(FNV_BASIS, function->name, strlen(function->name));
    return fnv1a(checksum, function->code, function->code_size);
}

/* Mnemonics are compared without their modifiers, which only nvdisasm can spell. */
static struct span mnemonic_in(const char *sass)
{
    struct span rest = span_trim(span_of(sass ? sass : ""));
    if (span_take(&rest, "@"))
        span_take_through(&rest, " ");
    rest = span_trim(rest);
    return (struct span){rest.text, strcspn(rest.text, ". ;")};
}

static bool point_fits(const struct delay_point *point, const struct sass_arch *arch,
                       const struct cubin_function *function, struct buffer *mismatch)
{
    const char *found = "past its end";
    if (point->pc < function->code_size) {
        struct sass_word word;
        struct sass_insn insn;
        memcpy(&word, function->code + point->pc, sizeof word);
        sass_decode(arch, word, &insn);
        found = sass_op_name(insn.op);
    }
    if (span_is(mnemonic_in(point->sass), found))
        return true;
    if (mismatch->size == 0)
        buffer_printf(mismatch, "its code has changed: pc 0x%x is %s, but the file has '%.80s'",
                      point->pc, found, point->sass ? point->sass : "");
    return false;
}

static bool entry_fits(const struct delay_entry *entry, const struct sass_arch *arch,
                       const struct cubin_function *function, struct buffer *mismatch)
{
    for (size_t i = 0; i < entry->count; i++) {
        if (!point_fits(&entry->points[i], arch, function, mismatch))
            return false;
    }
    return true;
}

const struct delay_entry *delay_match(const struct delay_entries *entries,
                                      const struct sass_arch *arch,
                                      const struct cubin_function *function,
                                      struct buffer *mismatch)
{
    uint64_t checksum = delay_checksum(function);
    for (size_t i = 0; i < entries->count; i++) {
        if (entries->items[i].has_checksum && entries->items[i].checksum == checksum)
            return &entries->items[i];
    }

    const struct delay_entry *best = NULL;
    char *demangled = demangle(function->name);
    for (size_t i = 0; i < entries->count; i++) {
        const struct delay_entry *entry = &entries->items[i];
        bool has_name = strcmp(entry->name, function->name) == 0 ||
                        (demangled && strcmp(entry->name, demangled) == 0);
        if (has_name && (!best || entry->count > best->count) &&
            entry_fits(entry, arch, function, mismatch))
            best = entry;
    }
    free(demangled);
    if (best)
        mismatch->size = 0;
    return best;
}
