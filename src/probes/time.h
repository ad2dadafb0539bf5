/* The probe of a twin that records nothing but time. It is shorter than the general one, and it
 * times itself, so that a timeline can leave it out of the program's waits and regions.
 *
 * Further on in a block, a timeline of a few CTAs has *brief* probes. These read only the cycle
 * counter, and write to room that every other probe leaves spare. */
#pragma once

#include "rewrite/plan.h"
#include "rewrite/probe_channel.h"

/* Its event. Each half is one store, if the scratch registers allow. */
enum time_word {
    TIME_WORD_SITE,
    TIME_WORD_GUARD = SITE_FIRST_MASK,
    TIME_WORD_ACTIVE,
    TIME_WORD_DEPARTURE,
    TIME_BRIEF_WORDS,
    TIME_WORD_TIMER = TIME_BRIEF_WORDS, /* a pair */
    TIME_WORD_SM = TIME_WORD_TIMER + 2,
    TIME_WORD_ARRIVAL,
    TIME_WORDS,
};

/* Whether a timeline needs to know when warps reach this place, whatever the guard there. */
bool time_marks_slice(const struct function *function, uint32_t index);

/* The bytes of a chunk that only brief probes may fill; 0 if there are to be none. */
uint32_t time_spare_room(const struct config *config);

/* Whether the probe at `index` is to be brief. Ask once for each, in order. */
bool time_choose_brief(struct planner *planner, const struct function *function, uint32_t index);

/* Notes in the latest step what its probe takes before its first clock read and after its last. */
void time_count_unseen(struct planner *planner, const struct scratch *scratch);

void time_emit(struct probe_channel *channel, const struct scratch *scratch,
               const struct function *function, const struct site *site);
