/* Builds, loads and feeds a kernel's twin. Its context must be current. */
#pragma once

#include "inject/channel/collector.h"
#include "inject/kernel/kernel.h"
#include "trace/channel_layout.h"

/* On failure, `err` is the reason for declining the kernel. */
struct twin *twin_new(const struct kernel *kernel, struct collector *collector, struct error *err);

/* Accepts NULL. Leaves the module loaded. */
void twin_free(struct twin *twin);

/* Gives the twin the attributes that the program has set on the original, ahead of a launch
   with so much dynamic shared memory. */
bool twin_copy_attributes(struct kernel *kernel, uint32_t shared_bytes, struct error *err);

/* For a graph's node, which was checked against the limit that its kernel had when it was made. */
bool twin_allow_shared(const struct kernel *kernel, uint32_t shared_bytes, struct error *err);

/* Queues a copy of the original's __constant__ variables, if the twin reads any. */
bool twin_copy_constants(const struct kernel *kernel, CUstream stream, struct error *err);

/* A private copy of a launch's arguments, and then the channel's. The original takes them too. */
struct twin_arguments {
    void **pointers;
    uint8_t *bytes;
    size_t size;
};

/* `pointers` and `extra` are as cuLaunchKernel takes them. */
bool twin_arguments_init(struct twin_arguments *arguments, const struct kernel *kernel,
                         void **pointers, void **extra, const struct channel_parameter *channel,
                         struct error *err);
void twin_arguments_free(struct twin_arguments *arguments);

/* Copies at most `room` bytes of the arguments in a launch's `extra`. */
bool packed_arguments_copy(void *to, size_t room, void **extra, struct error *err);
