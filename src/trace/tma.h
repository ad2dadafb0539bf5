/* Decodes tensor maps, the 128-byte descriptors of TMA transfers. */
#pragma once

#include "base/buffer.h"
#include "trace/record.h"

/* Appends the JSON object that traces call `tma_transfer_info`. */
void tma_append_transfer_info(const struct record_tma *tma, struct buffer *json);

/* What a transfer moves, unless it is an im2col one. */
uint64_t tma_byte_count(const struct record_tma *tma);
