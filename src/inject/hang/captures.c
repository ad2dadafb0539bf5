#include "inject/hang/captures.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int count;

bool captures_forbid(void)
{
    pthread_mutex_lock(&lock);
    if (count == 0)
        return true;
    pthread_mutex_unlock(&lock);
    return false;
}

void captures_allow(void)
{
    pthread_mutex_unlock(&lock);
}

static void add(int change)
{
    pthread_mutex_lock(&lock);
    count += change;
    pthread_mutex_unlock(&lock);
}

static void before_begin(const struct call *call)
{
    (void)call;
    add(1);
}

static void after_begin(const struct call *call)
{
    if (*call->result != CUDA_SUCCESS)
        add(-1);
}

static void after_end(const struct call *call)
{
    CUresult result = *call->result;
    if (result == CUDA_SUCCESS || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
        result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED)
        add(-1);
}

const struct hook capture_hooks[] = {
    BOTH_FORMS(cuStreamBeginCapture, before_begin, after_begin),
    BOTH_FORMS(cuStreamBeginCapture_v2, before_begin, after_begin),
    BOTH_FORMS(cuStreamBeginCaptureToGraph, before_begin, after_begin),
    BOTH_FORMS(cuStreamEndCapture, NULL, after_end),
    {0},
};
