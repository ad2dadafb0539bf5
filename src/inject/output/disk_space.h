/* Keeps traces from filling the disk that the program needs too. Any thread may call this. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Asks to write so many more bytes of traces. False if only the reserve is left. */
bool disk_space_take(uint64_t bytes);
