/* Takes the blank symbols and the unused names out of a cubin that has been carved. In a module of
   thousands of kernels they would outweigh the one that is left. Private to this folder. */
#pragma once

#include "cubin/container.h"

/* Appends the result. Fails if the cubin has a table that may hold symbols' numbers or names'
   offsets in a form that is not known. */
bool cubin_compact(const void *bytes, size_t size, struct buffer *image, struct error *err);
