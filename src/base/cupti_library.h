#pragma once

#include "base/error.h"

/* A dlopen handle for CUPTI: the one in the process already, else one that came with the process's
   CUDA libraries, else the dynamic loader's, else the first that locate.h finds. */
void *cupti_library_open(struct error *err);
