#include "inject/hooks/hooks.h"
#include "inject/process/stream_numbers.h"

static void forget_stream(const struct call *call)
{
    stream_number_forget((uintptr_t)((cuStreamDestroy_v2_params *)call->parameters)->hStream);
}

const struct hook stream_end_hooks[] = {
    {CALL_ID(cuStreamDestroy_v2), forget_stream, NULL},
    {0},
};
