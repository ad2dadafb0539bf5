#pragma once

#include "base/error.h"

/* Whether a CUPTI serves, or else why not. */
typedef bool cupti_test(void *library, void *context, struct error *why);

/* A dlopen handle for the first CUPTI that is accepted: the one in the process already, else one
   that came with the process's CUDA libraries, else the dynamic loader's, else one that locate.h
   finds. Those that are refused stay loaded. */
void *cupti_library_find(cupti_test *accepts, void *context, struct error *err);

/* The one that was accepted last, or else the first that loads. */
void *cupti_library_open(struct error *err);
