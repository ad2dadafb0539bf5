/* Large buffers kept for reuse. Faulting in a new one costs more than filling it. */
#pragma once

#include "base/buffer.h"

/* Empty, and with room if one was spare. */
struct buffer spare_buffer_take(void);

/* Keeps or frees the buffer, and leaves it all zeros. */
void spare_buffer_give(struct buffer *buffer);
