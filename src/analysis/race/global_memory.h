/* The shadow of global memory. It is in stripes of pages, so that threads can share it. */
#pragma once

#include "analysis/race/shadow.h"

#include <pthread.h>

enum {
    STRIPE_BITS = 7,
    STRIPES = 1 << STRIPE_BITS,
};

struct stripe {
    pthread_mutex_t lock;
    struct shadow shadow;
};

/* Start from zeros. */
struct global_memory {
    struct stripe *stripes[STRIPES]; /* each is made when it is first used */
    atomic_size_t crowd_bytes;
    bool is_shared;
};

/* False if memory runs out. */
bool global_memory_add_stripe(struct global_memory *memory, unsigned index);
bool global_memory_share(struct global_memory *memory);

void global_memory_free(struct global_memory *memory);

/* Blocks work at strides that are powers of two, which the multiplication spreads out. */
static inline unsigned stripe_of(uint64_t address)
{
    return (unsigned)(address / PAGE_BYTES * UINT64_C(0x9e3779b97f4a7c15) >> (64 - STRIPE_BITS));
}

/* The shadow that holds the address's page, for the caller alone until it leaves. NULL if memory
   runs out. */
static inline struct shadow *global_memory_enter(struct global_memory *memory, uint64_t address)
{
    unsigned index = stripe_of(address);
    if (!memory->stripes[index] && !global_memory_add_stripe(memory, index))
        return NULL;
    if (memory->is_shared)
        pthread_mutex_lock(&memory->stripes[index]->lock);
    return &memory->stripes[index]->shadow;
}

static inline void global_memory_leave(struct global_memory *memory, uint64_t address)
{
    if (memory->is_shared)
        pthread_mutex_unlock(&memory->stripes[stripe_of(address)]->lock);
}
