/* Numbers for streams that, unlike their handles, are the same in every run. */
#pragma once

#include <stdint.h>

/* 0 for a default stream. Others count from 1, in the order that they are first asked for. */
uint32_t stream_number(uint64_t handle);

/* The stream is gone, and a new one may get its handle. */
void stream_number_forget(uint64_t handle);
