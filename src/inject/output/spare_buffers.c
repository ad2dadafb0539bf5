#include "inject/output/spare_buffers.h"

#include <pthread.h>

enum {
    MAX_SPARES = 64,
    SMALLEST_KEPT = 32 << 10,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer spares[MAX_SPARES];
static unsigned spare_count;

struct buffer spare_buffer_take(void)
{
    pthread_mutex_lock(&lock);
    struct buffer buffer = spare_count > 0 ? spares[--spare_count] : (struct buffer){0};
    pthread_mutex_unlock(&lock);
    return buffer;
}

void spare_buffer_give(struct buffer *buffer)
{
    pthread_mutex_lock(&lock);
    if (buffer->capacity >= SMALLEST_KEPT && spare_count < MAX_SPARES) {
        spares[spare_count++] = (struct buffer){.data = buffer->data, .capacity = buffer->capacity};
        buffer->data = NULL;
    }
    pthread_mutex_unlock(&lock);
    buffer_free(buffer);
}
