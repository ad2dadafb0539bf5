/* Keeps nvdisasm's text on disk. A cache that is missing, damaged or read-only only costs time. */
#pragma once

#include "base/buffer.h"
#include "sass/decode.h"

/* Appends the stored text of exactly this code, if there is one. */
bool listing_cache_load(const struct sass_arch *arch, const struct sass_word *code, size_t count,
                        struct buffer *text);

void listing_cache_store(const struct sass_arch *arch, const struct sass_word *code, size_t count,
                         const struct buffer *text);
