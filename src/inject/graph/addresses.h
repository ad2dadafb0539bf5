/* The addresses of modules' variables that the program has been told. A kernel could be handed any
   of them through memory, where the tracer does not see it. */
#pragma once

#include "driver/driver.h"

bool program_has_address_in(CUdeviceptr start, size_t size);
