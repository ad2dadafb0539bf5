/* What the preloaded library offers the tracer, which looks for it by name. */
#pragma once

#include <cupti.h>

#define SHARED_CUPTI_SYMBOL "cutracer_shared_cupti"

struct shared_cupti {
    /* `library` is a dlopen handle for the CUPTI to use, unless another is in use already. */
    CUptiResult (*subscribe)(void *library, CUpti_SubscriberHandle *subscriber,
                             CUpti_CallbackFunc callback);
    __typeof__(cuptiEnableCallback) *enable;
};

extern const struct shared_cupti cutracer_shared_cupti;
