#include "inject/launch/counter_memory.h"

#include "base/threads.h"
#include "base/util.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

/* A copy can be queued behind the program's work, which may in turn be waiting for the host. */
#define COPY_LIMIT MILLISECONDS(1000)
#define COPY_SPIN MILLISECONDS(2)

enum {
    BLOCK_BYTES = 2 << 20, /* one of the device's pages */
    /* The link carries about this much in the time that asking for another copy takes. */
    LARGEST_COPIED_GAP = 128 << 10,
    POLL_MICROSECONDS = 1000,
};

struct counter_block {
    struct counter_block *next;
    CUcontext _Atomic context; /* NULL once it is gone */
    CUstream stream;           /* one for all of the context's */
    CUdeviceptr device;
    char *host; /* pinned, so that asking for a copy never blocks */
    size_t size;
    size_t taken;

    /* Of the latest reading. */
    CUresult result;
    bool is_copying;
    size_t first_wanted; /* the bytes that are asked for, and have no copy yet */
    size_t end_wanted;
};

/* Blocks are only ever added, at the front. */
static struct counter_block *_Atomic blocks;

static bool find_stream(struct counter_block *block, struct error *err)
{
    const struct counter_block *other = blocks;
    while (other && other->context != block->context)
        other = other->next;
    block->stream = other ? other->stream : NULL;
    return other || DRIVER_CALL(err, cuStreamCreate, &block->stream, CU_STREAM_NON_BLOCKING);
}

static bool allocate(struct counter_block *block, struct error *err)
{
    if (!driver_allocate_zeroed(&block->device, block->size, err))
        return false;
    bool ok = block->device >> 32 == (block->device + block->size - 1) >> 32 ||
              fail(err, "the driver put its counters across a 4 GiB boundary");
    if (ok && DRIVER_CALL(err, cuMemAllocHost_v2, (void **)&block->host, block->size) &&
        find_stream(block, err))
        return true;
    if (block->host)
        driver.cuMemFreeHost(block->host);
    driver.cuMemFree_v2(block->device);
    return false;
}

static struct counter_block *add_block(CUcontext context, size_t size, struct error *err)
{
    struct counter_block *block = malloc(sizeof *block);
    if (block)
        *block = (struct counter_block){.context = context, .size = size};
    if (!(block ? allocate(block, err) : fail_memory(err))) {
        free(block);
        return NULL;
    }
    while (!atomic_compare_exchange_weak(&blocks, &block->next, block))
        continue;
    return block;
}

bool counter_memory_take(CUcontext context, size_t size, struct counter_memory *memory,
                         struct error *err)
{
    struct counter_block *block = blocks;
    while (block && (block->context != context || block->size - block->taken < size))
        block = block->next;
    if (!block && !(block = add_block(context, round_up(size, BLOCK_BYTES), err)))
        return false;
    *memory = (struct counter_memory){block, block->device + block->taken,
                                      (const uint64_t *)(block->host + block->taken)};
    block->taken += size;
    return true;
}

void counter_memory_forget_context(CUcontext context)
{
    for (struct counter_block *block = blocks; block; block = block->next) {
        if (block->context == context)
            block->context = NULL;
    }
}

static CUresult enter_context(const struct counter_block *block)
{
    CUcontext context = block->context;
    return context ? driver.cuCtxPushCurrent_v2(context) : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

static void leave_context(void)
{
    CUcontext left;
    driver.cuCtxPopCurrent_v2(&left);
}

static void await_copies(struct counter_block *block, uint64_t start, uint64_t limit)
{
    CUresult result = enter_context(block);
    if (result == CUDA_SUCCESS) {
        while ((result = driver.cuStreamQuery(block->stream)) == CUDA_ERROR_NOT_READY &&
               monotonic_now() < start + limit) {
            if (monotonic_now() > start + COPY_SPIN)
                usleep(POLL_MICROSECONDS);
        }
        leave_context();
    }
    block->result = result;
    block->is_copying = result == CUDA_ERROR_NOT_READY;
}

/* A copy that came late is too old to use, and one that has yet to come is not asked for twice. */
void counter_reading_begin(void)
{
    for (struct counter_block *block = blocks; block; block = block->next) {
        if (block->is_copying)
            await_copies(block, 0, 0);
        block->result = block->is_copying ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
    }
}

static void copy_wanted(struct counter_block *block)
{
    size_t first = block->first_wanted;
    size_t size = block->end_wanted - first;
    block->first_wanted = block->end_wanted = 0;
    if (size == 0 || block->result != CUDA_SUCCESS ||
        (block->result = enter_context(block)) != CUDA_SUCCESS)
        return;
    block->result = driver.cuMemcpyDtoHAsync_v2(block->host + first, block->device + first, size,
                                                block->stream);
    block->is_copying |= block->result == CUDA_SUCCESS;
    leave_context();
}

void counter_reading_ask(const struct counter_memory *memory, size_t size)
{
    struct counter_block *block = memory->block;
    size_t first = memory->device - block->device;
    size_t end = first + size;
    if (end > block->first_wanted || block->first_wanted - end > LARGEST_COPIED_GAP) {
        copy_wanted(block);
        block->end_wanted = end;
    }
    block->first_wanted = first;
}

void counter_reading_await(void)
{
    for (struct counter_block *block = blocks; block; block = block->next)
        copy_wanted(block);
    uint64_t start = monotonic_now();
    for (struct counter_block *block = blocks; block; block = block->next) {
        if (block->is_copying && block->result == CUDA_SUCCESS)
            await_copies(block, start, COPY_LIMIT);
    }
}

CUresult counter_reading_result(const struct counter_memory *memory)
{
    return memory->block->result;
}
