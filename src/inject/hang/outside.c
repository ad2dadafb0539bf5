#include "inject/hang/outside.h"

#include "base/file.h"
#include "base/threads.h"
#include "base/util.h"
#include "driver/hook.h"
#include "inject/hang/blocking.h"
#include "inject/hang/sharing.h"
#include "inject/hang/streams.h"

#include <stdatomic.h>
#include <stdlib.h>

#define HOST "the host, whose memory it reads"
#define PEER "another GPU, whose memory it reads"
#define SHARER "another process or device, with which it shares memory that it reads"
#define UNSEEN "warps of a running launch that are not traced"
#define UNTRACED "untraced work that may be running"
#define IDLE_HOST "the host, which is not waiting for it"

enum {
    MAPS_LIMIT = 64 << 20,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *outside_cause;
static uint64_t cause_count;
static struct id_map questions; /* from an address to one more than the device that reads it */
static uint64_t asked_at;       /* 0 unless a thread is asking the driver */
static atomic_int unseen_launches;

void outside_count_unseen(int change)
{
    unseen_launches += change;
}

void outside_follow(const struct host_event *event)
{
    streams_follow(event);
    sharing_follow(event);
}

static void note_cause(const char *reason)
{
    pthread_mutex_lock(&lock);
    outside_cause = reason;
    cause_count++;
    pthread_mutex_unlock(&lock);
}

const char *outside_take_cause(uint64_t *known_count)
{
    pthread_mutex_lock(&lock);
    const char *reason = *known_count != cause_count ? outside_cause : NULL;
    *known_count = cause_count;
    pthread_mutex_unlock(&lock);
    return reason;
}

static const char *ask_whose(uint64_t address, int reader)
{
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    unsigned type = 0;
    int device = reader;
    driver.cuPointerGetAttributes(2, attributes, (void *[]){&type, &device}, address);
    if (type == CU_MEMORYTYPE_HOST)
        return HOST;
    return type == CU_MEMORYTYPE_DEVICE && device != reader ? PEER : NULL;
}

static struct id_map take_questions(void)
{
    pthread_mutex_lock(&lock);
    struct id_map taken = questions;
    questions = (struct id_map){0};
    asked_at = taken.count > 0 ? monotonic_now() : 0;
    pthread_mutex_unlock(&lock);
    return taken;
}

static void *ask_driver(void *unused)
{
    (void)unused;
    pthread_detach(pthread_self());
    calls_are_own = true;
    for (struct id_map taken; (taken = take_questions()).count > 0; id_map_free(&taken)) {
        const char *reason = NULL;
        for (size_t i = 0; !reason && i < taken.capacity; i++) {
            if (taken.slots[i].value)
                reason = ask_whose(taken.slots[i].key, (int)(intptr_t)taken.slots[i].value - 1);
        }
        if (!reason && streams_may_run_untraced(true))
            reason = UNTRACED;
        /* With no untraced work running, only the stuck kernels can be what holds a call up. */
        if (!reason && !host_is_blocked())
            reason = IDLE_HOST;
        if (reason)
            note_cause(reason);
    }
    return NULL;
}

/* Returns whether the driver has left earlier questions unanswered, as it may while it loads a
   module behind the stuck kernel. */
static bool put_questions(const uint64_t *addresses, size_t count, int device)
{
    struct error ignored;
    pthread_t thread;
    uint64_t now = monotonic_now();
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < count; i++)
        id_map_put(&questions, addresses[i], (void *)((intptr_t)device + 1));
    if (!asked_at && thread_start(&thread, "cutracer-ask", ask_driver, NULL, &ignored))
        asked_at = now;
    bool is_unanswered = now > asked_at + SECOND / 2;
    pthread_mutex_unlock(&lock);
    return is_unanswered;
}

/* The addresses of device memory are only reserved for the host, which cannot read them. Both
   lists are in order. */
static bool host_reaches_any(const uint64_t *addresses, size_t count)
{
    struct buffer maps = {0};
    struct error ignored;
    file_read("/proc/self/maps", MAPS_LIMIT, &maps, &ignored);
    bool reaches = false;
    size_t at = 0;
    for (const char *line = buffer_string(&maps); *line && at < count && !reaches;) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16);
        uint64_t end = strtoull(rest + 1, &rest, 16);
        for (; at < count && addresses[at] < end; at++)
            reaches |= addresses[at] >= start && rest[1] == 'r';
        line = strchrnul(rest, '\n');
        line += *line != '\0';
    }
    buffer_free(&maps);
    return reaches;
}

static bool shares_any(const uint64_t *addresses, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (memory_is_shared(addresses[i]))
            return true;
    }
    return false;
}

static int by_value(const void *left, const void *right)
{
    return compare_u64(*(const uint64_t *)left, *(const uint64_t *)right);
}

void outside_inquire(const struct id_map *polled, int device)
{
    uint64_t *addresses = polled->count > 0 ? calloc(polled->count, sizeof *addresses) : NULL;
    if (!addresses)
        return;
    size_t count = 0;
    for (size_t i = 0; i < polled->capacity; i++) {
        if (polled->slots[i].value)
            addresses[count++] = (uintptr_t)polled->slots[i].value;
    }
    qsort(addresses, count, sizeof *addresses, by_value);

    if (shares_any(addresses, count))
        note_cause(SHARER);
    else if (host_reaches_any(addresses, count))
        note_cause(HOST);
    else if (unseen_launches > 0)
        note_cause(UNSEEN);
    else if (put_questions(addresses, count, device) && streams_may_run_untraced(false))
        note_cause(UNTRACED);
    free(addresses);
}
