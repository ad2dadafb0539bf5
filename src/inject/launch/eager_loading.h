/* A program that sets CUDA_MODULE_LOADING=EAGER counts on no launch waiting for a load. */
#pragma once

#include "inject/launch/context.h"

/* These follow the program's calls. */
void eager_add_library(CUlibrary library);
void eager_remove_library(CUlibrary library);

/* Ahead of any launch. Builds the twins of all selected kernels, unless the program has too much
   code for that. */
void eager_prepare_all(struct context *context);

/* For a kernel that is loaded and has no twin yet: waits for the running kernels to end, since its
   twin's load would. False if they make no progress, as when they wait for this one. Only the
   first call that `may_wait` gives them any time. */
bool eager_await_idle(struct context *context, struct kernel *kernel, bool may_wait);
