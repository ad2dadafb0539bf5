/* Cuts one kernel out of a cubin. A library's cubin has hundreds, and a twin needs only one. */
#pragma once

#include "base/buffer.h"
#include "cubin/cubin.h"

/* Appends a cubin with the same variables and device functions, but no other kernel and no debug
   data. Fails if a kept part refers to a dropped one, as when the kernel launches another. */
bool cubin_carve(const struct cubin *cubin, const struct cubin_function *kernel,
                 struct buffer *image, struct error *err);
