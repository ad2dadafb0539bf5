/* Device memory for the counters of `instr_profile`, and the way that they are copied to the host.
   A context's kernels share blocks of it, so that one copy serves many of them. */
#pragma once

#include "driver/driver.h"

struct counter_memory {
    struct counter_block *block;
    CUdeviceptr device;
    const uint64_t *host; /* where it is copied to */
};

/* Zeros, within one 4 GiB of addresses, for as long as `context` lasts. It must be current, and
   only one thread at a time may take from it. */
bool counter_memory_take(CUcontext context, size_t size, struct counter_memory *memory,
                         struct error *err);

void counter_memory_forget_context(CUcontext context);

/* A reading makes these calls in this order, and only one may be under way. It is cheapest to ask
   for the memory that was taken last first. */
void counter_reading_begin(void);
void counter_reading_ask(const struct counter_memory *memory, size_t size);
void counter_reading_await(void);

/* For memory that was asked for. CUDA_ERROR_NOT_READY if the copy is held up, and
   CUDA_ERROR_CONTEXT_IS_DESTROYED if its context has been forgotten. */
CUresult counter_reading_result(const struct counter_memory *memory);
