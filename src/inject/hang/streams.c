#include "inject/hang/streams.h"

#include "base/array.h"
#include "base/id_map.h"
#include "base/threads.h"
#include "base/util.h"
#include "inject/hang/captures.h"

#include <stdlib.h>
#include <time.h>

/* A program that keeps launching short kernels or copies is at work, though its streams are mostly
 * idle. */
#define RECENT MILLISECONDS(1500)

struct stream_name {
    CUcontext context;
    CUstream handle;
};

/* A *gate* is one more than the id of a traced launch that some work must wait for, or 0. */
struct stream {
    struct stream_name name; /* without a context once it is destroyed */
    bool is_blocking;        /* its work never overlaps the legacy stream's */
    uint64_t gate;           /* of whatever comes next */

    uint64_t last_untraced; /* its host event's number; 0 if all such work is known to have ended */
    uint64_t untraced_gate; /* of the first that is not known to have ended */
    bool ends_untraced;
};

struct traced_launch {
    const struct stream *stream;
    bool has_begun;
    bool may_overlap; /* untraced work of its own stream may run beside it */
};

/* Never held across a driver call. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct id_map streams;      /* never freed, since the driver reuses handles */
static struct id_map unfinished;   /* struct traced_launch, by gate */
static struct id_map marker_gates; /* by CUevent */
static uint64_t last_free_launch;  /* the time of the last untraced work that no gate held up */

/* Keeps a stream alive while the driver is asked about it. Taken first. */
static pthread_mutex_t asking_lock = PTHREAD_MUTEX_INITIALIZER;

static bool is_legacy(struct stream_name name)
{
    return !name.handle || name.handle == CU_STREAM_LEGACY;
}

static uint64_t key_of(struct stream_name name)
{
    if (name.handle == CU_STREAM_PER_THREAD)
        return (uintptr_t)name.context ^ (uint64_t)pthread_self() << 16;
    return is_legacy(name) ? (uintptr_t)name.context : (uintptr_t)name.handle;
}

/* Takes the lock. NULL if memory runs out. */
static struct stream *lock_stream(struct stream_name name)
{
    uint64_t key = key_of(name);
    pthread_mutex_lock(&lock);
    struct stream *stream = id_map_obtain(&streams, key, sizeof *stream);
    if (!stream || stream->name.context)
        return stream;
    pthread_mutex_unlock(&lock);

    unsigned flags = CU_STREAM_NON_BLOCKING;
    driver.cuStreamGetFlags(name.handle, &flags);
    driver.cuStreamGetCtx(name.handle, &name.context);
    pthread_mutex_lock(&lock);
    stream->name = name;
    stream->is_blocking = !(flags & CU_STREAM_NON_BLOCKING);
    return stream;
}

static void expect_launch(struct stream_name name, uint64_t launch_id)
{
    const struct stream *stream = lock_stream(name);
    struct traced_launch *launch =
        stream ? id_map_obtain(&unfinished, launch_id + 1, sizeof *launch) : NULL;
    if (launch)
        launch->stream = stream;
    pthread_mutex_unlock(&lock);
}

void streams_begin_launch(uint64_t launch_id)
{
    pthread_mutex_lock(&lock);
    struct traced_launch *launch = id_map_get(&unfinished, launch_id + 1);
    if (launch)
        launch->has_begun = true;
    pthread_mutex_unlock(&lock);
}

uint64_t streams_key(uint64_t context, uint64_t stream)
{
    return key_of((struct stream_name){(CUcontext)context, (CUstream)stream});
}

void streams_adopt_launch(uint64_t key, uint64_t launch_id, bool may_overlap)
{
    pthread_mutex_lock(&lock);
    const struct stream *stream = id_map_get(&streams, key);
    struct traced_launch *launch =
        stream ? id_map_obtain(&unfinished, launch_id + 1, sizeof *launch) : NULL;
    if (launch)
        *launch = (struct traced_launch){stream, true, may_overlap};
    pthread_mutex_unlock(&lock);
}

void streams_end_launch(uint64_t launch_id)
{
    pthread_mutex_lock(&lock);
    free(id_map_remove(&unfinished, launch_id + 1));
    pthread_mutex_unlock(&lock);
}

static void add_work(struct stream *stream, const struct host_work *work, uint64_t number)
{
    bool may_overlap = (work->has_untraced && work->has_branches) ||
                       (work->is_programmatic && stream->ends_untraced && stream->last_untraced);
    if (work->has_untraced) {
        if (!stream->last_untraced)
            stream->untraced_gate = stream->gate;
        stream->last_untraced = max_u64(stream->last_untraced, number);
        if (!id_map_get(&unfinished, stream->gate))
            last_free_launch = monotonic_now();
    }
    stream->ends_untraced = work->has_untraced;
    for (size_t i = 0; i < work->selected_count; i++) {
        stream->gate = work->selected[i] + 1;
        struct traced_launch *launch = id_map_get(&unfinished, stream->gate);
        if (launch)
            launch->may_overlap = may_overlap;
    }
}

static void submit(struct stream_name name, const struct host_event *event)
{
    struct stream *stream = lock_stream(name);
    if (stream)
        add_work(stream, &event->work, event->number);
    pthread_mutex_unlock(&lock);
}

static void record_marker(struct stream_name name, uint64_t marker)
{
    const struct stream *stream = lock_stream(name);
    if (stream && stream->gate)
        id_map_put(&marker_gates, marker, (void *)stream->gate);
    else
        id_map_remove(&marker_gates, marker);
    pthread_mutex_unlock(&lock);
}

static void await_marker(struct stream_name name, uint64_t marker)
{
    struct stream *stream = lock_stream(name);
    uint64_t gate = (uintptr_t)id_map_get(&marker_gates, marker);
    if (stream && id_map_get(&unfinished, gate))
        stream->gate = gate;
    pthread_mutex_unlock(&lock);
}

/* A wait that has succeeded proves the end of what was submitted before it began. */
static void drain(struct stream *stream, uint64_t count)
{
    if (stream && stream->last_untraced <= count)
        stream->last_untraced = 0;
}

static void drain_stream(struct stream_name name, uint64_t count)
{
    pthread_mutex_lock(&lock);
    drain(id_map_get(&streams, key_of(name)), count);
    pthread_mutex_unlock(&lock);
}

static void drain_context(CUcontext context, uint64_t count)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < streams.capacity; i++) {
        struct stream *stream = streams.slots[i].value;
        if (stream && stream->name.context == context)
            drain(stream, count);
    }
    pthread_mutex_unlock(&lock);
}

/* With the asking lock held. */
static bool is_idle(struct stream_name name)
{
    if (!name.context || name.handle == CU_STREAM_PER_THREAD || !captures_forbid())
        return false;
    CUresult result = CUDA_ERROR_NOT_READY;
    if (driver.cuCtxPushCurrent_v2(name.context) == CUDA_SUCCESS) {
        result = driver.cuStreamQuery(name.handle);
        driver.cuCtxPopCurrent_v2(&name.context);
    }
    captures_allow();
    return result != CUDA_ERROR_NOT_READY;
}

/* With the asking lock held. Returns whether untraced work may be left. */
static bool ask_about(struct stream *stream)
{
    pthread_mutex_lock(&lock);
    struct stream seen = *stream;
    pthread_mutex_unlock(&lock);
    if (!seen.last_untraced)
        return false;
    if (!is_idle(seen.name))
        return true;
    pthread_mutex_lock(&lock);
    drain(stream, seen.last_untraced);
    pthread_mutex_unlock(&lock);
    return false;
}

static void forget(struct stream *stream)
{
    static const struct stream gone;
    for (size_t i = 0; i < unfinished.capacity; i++) {
        struct traced_launch *launch = unfinished.slots[i].value;
        if (launch && launch->stream == stream)
            launch->stream = &gone;
    }
    *stream = (struct stream){0};
}

/* The work of a stream outlives it. The handle will be another stream's, so such work goes to a
   record that nobody can ask about, until the program waits for the whole context. */
static void end_stream(struct stream_name name)
{
    pthread_mutex_lock(&asking_lock);
    pthread_mutex_lock(&lock);
    struct stream *stream = id_map_get(&streams, key_of(name));
    pthread_mutex_unlock(&lock);
    bool leaves_work = stream && ask_about(stream);

    pthread_mutex_lock(&lock);
    struct stream *orphans =
        leaves_work ? id_map_obtain(&streams, ~(uintptr_t)stream->name.context, sizeof *orphans)
                    : NULL;
    if (orphans) {
        orphans->name = (struct stream_name){stream->name.context, CU_STREAM_PER_THREAD};
        orphans->untraced_gate = orphans->last_untraced ? 0 : stream->untraced_gate;
        orphans->last_untraced = max_u64(orphans->last_untraced, stream->last_untraced);
    }
    if (stream)
        forget(stream);
    pthread_mutex_unlock(&lock);
    pthread_mutex_unlock(&asking_lock);
}

static void end_context(CUcontext context)
{
    /* The thread that asks the driver may be waiting for a lock that the driver holds around this
     * callback. */
    struct timespec deadline = {.tv_sec = time(NULL) + 2};
    bool is_locked = pthread_mutex_timedlock(&asking_lock, &deadline) == 0;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < streams.capacity; i++) {
        struct stream *stream = streams.slots[i].value;
        if (stream && stream->name.context == context)
            forget(stream);
    }
    pthread_mutex_unlock(&lock);
    if (is_locked)
        pthread_mutex_unlock(&asking_lock);
}

static bool are_serialised(const struct stream *a, const struct stream *b)
{
    return a == b || (a->name.context == b->name.context && a->is_blocking && b->is_blocking &&
                      (is_legacy(a->name) || is_legacy(b->name)));
}

/* Work that is serialised with a running launch has either ended or is queued behind it. */
static bool is_free(const struct stream *stream, uint64_t gate)
{
    if (id_map_get(&unfinished, gate))
        return false;
    for (size_t i = 0; i < unfinished.capacity; i++) {
        const struct traced_launch *launch = unfinished.slots[i].value;
        if (launch && launch->has_begun && are_serialised(launch->stream, stream))
            return false;
    }
    return true;
}

/* A host that keeps writing to device memory may yet end a wait. */
static void note_write(struct stream_name name)
{
    const struct stream *stream = lock_stream(name);
    if (stream && is_free(stream, stream->gate))
        last_free_launch = monotonic_now();
    pthread_mutex_unlock(&lock);
}

void streams_follow(const struct host_event *event)
{
    struct stream_name name = {(CUcontext)event->context, (CUstream)event->stream};
    switch (event->kind) {
    case HOST_LAUNCH:
        expect_launch(name, event->launch_id);
        break;
    case HOST_WITHDRAW:
        streams_end_launch(event->launch_id);
        break;
    case HOST_SUBMIT:
        submit(name, event);
        break;
    case HOST_COPY:
    case HOST_FILL:
        if (event->transfer.to.is_device)
            note_write(name);
        break;
    case HOST_RECORD:
        record_marker(name, event->marker);
        break;
    case HOST_STREAM_WAIT:
        await_marker(name, event->marker);
        break;
    case HOST_SYNC_STREAM:
        drain_stream(name, event->began_after);
        break;
    case HOST_SYNC_CONTEXT:
        drain_context(name.context, event->began_after);
        break;
    case HOST_STREAM_END:
        end_stream(name);
        break;
    case HOST_CONTEXT_END:
        end_context(name.context);
        break;
    default:
        break;
    }
}

ARRAY_TYPE(stream_list, struct stream *);

/* Lists the streams whose untraced work is free to run, and not proven to have ended. Returns
   whether untraced work may run, whatever those are doing. */
static bool list_unproven(struct stream_list *unproven)
{
    pthread_mutex_lock(&lock);
    bool is_settled = last_free_launch && monotonic_now() < last_free_launch + RECENT;
    for (size_t i = 0; i < unfinished.capacity; i++) {
        const struct traced_launch *launch = unfinished.slots[i].value;
        is_settled |= launch && launch->has_begun && launch->may_overlap;
    }
    for (size_t i = 0; i < streams.capacity; i++) {
        struct stream *stream = streams.slots[i].value;
        if (stream && stream->last_untraced && is_free(stream, stream->untraced_gate))
            array_push(unproven, stream);
    }
    pthread_mutex_unlock(&lock);
    return is_settled || unproven->failed;
}

bool streams_may_run_untraced(bool asks_driver)
{
    struct stream_list unproven = {0};
    bool may_run = list_unproven(&unproven) || (unproven.count > 0 && !asks_driver);
    for (size_t i = 0; !may_run && i < unproven.count; i++) {
        pthread_mutex_lock(&asking_lock);
        may_run = ask_about(unproven.items[i]);
        pthread_mutex_unlock(&asking_lock);
    }
    array_free(&unproven);
    return may_run;
}
