#include "inject/hang/mark_reader.h"

#include "base/threads.h"
#include "driver/hook.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

/* A wait that has not moved in so long is called steady. */
#define INTERVAL MILLISECONDS(400)

enum stage {
    IDLE,
    COPYING,
    COPIED,
    FAILED,
};

struct mark_reader {
    CUcontext context;
    CUdeviceptr table;
    /* Two tables. They are pinned, since a copy to other memory can wait for one of the program's
       that is behind the stuck kernel. */
    struct mark *copies;
    atomic_uint holders;
    _Atomic enum stage stage;
    unsigned next; /* which of the two is copied to */
    unsigned valid_count;
    uint64_t idle_since;
};

struct mark_reader *mark_reader_new(CUcontext context, CUdeviceptr tickets, struct error *err)
{
    struct mark_reader *reader = malloc(sizeof *reader);
    size_t size = 2UL * MARK_TABLE_BYTES;
    void *copies =
        reader ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
               : MAP_FAILED;
    if (copies == MAP_FAILED) {
        free(reader);
        (void)fail_memory(err);
        return NULL;
    }
    madvise(copies, size, MADV_DONTFORK);
    *reader = (struct mark_reader){context, tickets + FIRST_MARK, copies, .holders = 1};
    if (DRIVER_CALL(err, cuMemHostRegister_v2, copies, size, 0))
        return reader;
    mark_reader_release(reader);
    return NULL;
}

void mark_reader_release(struct mark_reader *reader)
{
    if (!reader || atomic_fetch_sub(&reader->holders, 1) > 1)
        return;
    munmap(reader->copies, 2UL * MARK_TABLE_BYTES);
    free(reader);
}

static struct mark *table_of(const struct mark_reader *reader, unsigned which)
{
    return reader->copies + (size_t)which * MARK_COUNT;
}

static void *copy(void *argument)
{
    struct mark_reader *reader = argument;
    pthread_detach(pthread_self());
    calls_are_own = true;
    /* Another thread may be capturing a graph, which would forbid these calls and be spoilt. */
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    bool is_current = driver.cuCtxPushCurrent_v2(reader->context) == CUDA_SUCCESS;
    bool ok =
        is_current && driver_read(table_of(reader, reader->next), reader->table, MARK_TABLE_BYTES);
    if (is_current)
        driver.cuCtxPopCurrent_v2(&(CUcontext){NULL});
    reader->stage = ok ? COPIED : FAILED;
    mark_reader_release(reader);
    return NULL;
}

static void start_copy(struct mark_reader *reader)
{
    pthread_t thread;
    struct error ignored;
    reader->stage = COPYING;
    reader->holders++;
    if (thread_start(&thread, "cutracer-marks", copy, reader, &ignored))
        return;
    reader->holders--;
    reader->stage = FAILED;
}

bool mark_reader_poll(struct mark_reader *reader, struct mark_copies *copies)
{
    enum stage stage = reader->stage;
    if (stage == IDLE && monotonic_now() >= reader->idle_since + INTERVAL)
        start_copy(reader);
    if (stage == IDLE || stage == COPYING)
        return false;
    reader->stage = IDLE;
    reader->idle_since = monotonic_now();
    reader->valid_count = stage == COPIED ? reader->valid_count + 1 : 0;
    *copies = (struct mark_copies){table_of(reader, reader->next), table_of(reader, !reader->next)};
    reader->next = !reader->next;
    return reader->valid_count >= 2;
}

void mark_reader_forget(struct mark_reader *reader)
{
    reader->valid_count = 0;
    if (reader->stage != COPYING)
        reader->stage = IDLE;
}
