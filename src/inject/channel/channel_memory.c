#include "inject/channel/channel_memory.h"

#include "base/util.h"
#include "config/probes.h"
#include "inject/process/log.h"
#include "inject/process/session.h"
#include "rewrite/rewrite.h"
#include "trace/mark_layout.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

enum {
    /* Beyond one for each resident warp, so that some chunks are always free to go round. */
    FEWEST_SPARE_CHUNKS = 64,
    DEFAULT_SPARE_CHUNKS = 4096,
    OPCODE_RECORD_BYTES = 8,
    VALUE_RECORD_BYTES = 2048,
};

static pthread_mutex_t retired_lock = PTHREAD_MUTEX_INITIALIZER;
static struct channel_memory retired;

void channel_memory_retire(const struct channel_memory *memory)
{
    pthread_mutex_lock(&retired_lock);
    if (retired.block)
        munmap(retired.block, retired.size);
    retired = *memory;
    pthread_mutex_unlock(&retired_lock);
}

static uint64_t resident_warps(CUdevice device)
{
    return (uint64_t)driver_device_attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *
           driver_device_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) /
           WARP_LANES;
}

/* Each resident warp may hold a chunk for as long as it likes. */
static uint32_t chunk_count_for(uint64_t warps, uint32_t chunk_size)
{
    const struct config *config = session_config();
    uint64_t record_bytes = config->modes & VALUE_MODES ? VALUE_RECORD_BYTES : OPCODE_RECORD_BYTES;
    uint64_t asked = min_u64(config->channel_records, UINT32_MAX) * record_bytes / chunk_size;
    uint64_t count = config->channel_records ? max_u64(asked, warps + FEWEST_SPARE_CHUNKS)
                                             : warps + DEFAULT_SPARE_CHUNKS;
    return (uint32_t)min_u64(count, CHANNEL_MAX_CHUNKS);
}

static bool stays_in_one_window(uint64_t address, size_t size)
{
    return address >> 32 == (address + size - 1) >> 32;
}

/* Of twice the room, one half lies clear of any 4 GiB boundary. */
static bool map_block(struct channel_memory *memory, struct error *err)
{
    size_t huge_page = 2 << 20;
    size_t size = memory->size = round_up(memory->size, huge_page);
    size_t room = 2 * size + huge_page;
    uint8_t *start = mmap(NULL, room, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return fail(err, "%zu bytes for the channel: %s", size, strerror(errno));

    size_t skipped = round_up((uintptr_t)start, huge_page) - (uintptr_t)start;
    if (!stays_in_one_window((uintptr_t)start + skipped, size))
        skipped += size;
    memory->block = start + skipped;
    munmap(start, skipped);
    munmap(start + skipped + size, room - skipped - size);
    madvise(memory->block, size, MADV_HUGEPAGE);
    /* Copy-on-write after a fork would part our pages from the ones that the GPU writes. */
    madvise(memory->block, size, MADV_DONTFORK);
    return true;
}

bool channel_memory_create(struct channel_memory *memory, CUdevice device, struct channel *channel,
                           struct error *err)
{
    struct probe_set probes = config_probes(session_config());
    uint32_t chunk_size = probes.chunk_size;
    size_t device_bytes = probes.is_quiet ? FIRST_MARK + MARK_TABLE_BYTES : CHANNEL_TICKET_BYTES;
    uint64_t warps = resident_warps(device);
    uint32_t chunk_count = chunk_count_for(warps, chunk_size);
    memory->size = channel_block_size(chunk_size, chunk_count);
    if (!map_block(memory, err) || !driver_allocate_zeroed(&memory->tickets, device_bytes, err) ||
        !DRIVER_CALL(err, cuMemHostRegister_v2, memory->block, memory->size,
                     CU_MEMHOSTREGISTER_DEVICEMAP) ||
        !DRIVER_CALL(err, cuMemHostGetDevicePointer_v2, &memory->device_block, memory->block, 0))
        return false;
    if (!stays_in_one_window(memory->device_block, memory->size) ||
        memory->device_block % chunk_size)
        return fail(err, "the driver mapped the channel at an address that probes cannot use");

    log_info("Channel buffer: %u chunks of %u bytes", chunk_count, chunk_size);
    if (!channel_init(channel, memory->block, memory->device_block, chunk_size, chunk_count, err))
        return false;
    channel->surplus = chunk_count - (uint32_t)min_u64(warps, chunk_count);
    return true;
}
