#include "analysis/race/global_memory.h"

#include <stdlib.h>

enum {
    GLOBAL_DEPTH = 4,
};

bool global_memory_add_stripe(struct global_memory *memory, unsigned index)
{
    struct stripe *stripe = malloc(sizeof *stripe);
    if (!stripe)
        return false;
    /* It is held too briefly to be worth sleeping for. */
    *stripe = (struct stripe){
        PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
        {.depth = GLOBAL_DEPTH, .crowd_bytes = &memory->crowd_bytes},
    };
    memory->stripes[index] = stripe;
    return true;
}

bool global_memory_share(struct global_memory *memory)
{
    for (unsigned i = 0; i < STRIPES; i++) {
        if (!memory->stripes[i] && !global_memory_add_stripe(memory, i))
            return false;
    }
    memory->is_shared = true;
    return true;
}

void global_memory_free(struct global_memory *memory)
{
    for (unsigned i = 0; i < STRIPES; i++) {
        if (memory->stripes[i])
            shadow_free(&memory->stripes[i]->shadow);
        free(memory->stripes[i]);
    }
}
