#include "analysis/hang/number_set.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    RANGES_IN_A_PHRASE = 6,
};

void number_set_add(struct number_set *set, uint64_t first, uint64_t count)
{
    struct number_range range = {first, first + count - 1};
    set->count += count;
    if (count > 0 && set->ranges.count > 0 && array_last(&set->ranges)->last + 1 == first)
        array_last(&set->ranges)->last = range.last;
    else if (count > 0)
        array_push(&set->ranges, range);
}

uint64_t number_set_first(const struct number_set *set)
{
    return set->ranges.count ? set->ranges.items[0].first : 0;
}

struct phrase number_set_range(const struct number_set *set, size_t index)
{
    struct number_range range = set->ranges.items[index];
    struct phrase phrase;
    int length = snprintf(phrase.text, sizeof phrase.text, "%" PRIu64, range.first);
    if (range.last > range.first)
        snprintf(phrase.text + length, sizeof phrase.text - (size_t)length, "-%" PRIu64,
                 range.last);
    return phrase;
}

struct phrase number_set_phrase(const struct number_set *set, const char *noun)
{
    struct buffer text = {0};
    size_t count = set->ranges.count;
    if (set->count == 1)
        buffer_printf(&text, "%s %" PRIu64, noun, number_set_first(set));
    else
        buffer_printf(&text, "%" PRIu64 " %ss", set->count, noun);
    for (size_t i = 0; set->count > 1 && i < count && i <= RANGES_IN_A_PHRASE; i++) {
        bool is_cut = i == RANGES_IN_A_PHRASE;
        buffer_printf(&text, "%s%s%s", i == 0 ? " (" : ", ",
                      is_cut ? "..." : number_set_range(set, i).text,
                      is_cut || i + 1 == count ? ")" : "");
    }
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%s", buffer_string(&text));
    buffer_free(&text);
    return phrase;
}
