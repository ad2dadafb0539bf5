/* The memory behind a context's channel. */
#pragma once

#include "driver/driver.h"
#include "inject/channel/channel.h"

struct channel_memory {
    void *block; /* ours, not the driver's, so that it outlives the context */
    size_t size;
    CUdeviceptr device_block;
    CUdeviceptr tickets;
};

/* In the current context. */
bool channel_memory_create(struct channel_memory *memory, CUdevice device, struct channel *channel,
                           struct error *err);

/* Frees it later, since the driver still has it pinned while its context is being destroyed. */
void channel_memory_retire(const struct channel_memory *memory);
