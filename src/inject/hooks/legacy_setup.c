/* The calls that prepare a cuLaunchGrid. The driver has no way to read back what they set. */
#include "inject/hooks/hooks.h"

#include "inject/launch/context.h"

#include <string.h>

static void set_parameter(struct legacy_setup *setup, int offset, const void *value, size_t size)
{
    struct buffer *parameters = &setup->parameters;
    while (parameters->size < (size_t)offset + size && !parameters->failed)
        buffer_putc(parameters, 0);
    if (!parameters->failed && size > 0)
        memcpy(parameters->data + offset, value, size);
}

static void apply(const struct call *call, struct legacy_setup *setup)
{
    if (call->id == CALL_ID(cuFuncSetBlockShape)) {
        const cuFuncSetBlockShape_params *p = call->parameters;
        setup->block[0] = (uint32_t)p->x;
        setup->block[1] = (uint32_t)p->y;
        setup->block[2] = (uint32_t)p->z;
    } else if (call->id == CALL_ID(cuFuncSetSharedSize)) {
        setup->shared_bytes = ((const cuFuncSetSharedSize_params *)call->parameters)->bytes;
    } else if (call->id == CALL_ID(cuParamSetv)) {
        const cuParamSetv_params *p = call->parameters;
        set_parameter(setup, p->offset, p->ptr, p->numbytes);
    } else {
        /* cuParamSetf's float lies where cuParamSeti's integer does. */
        const cuParamSeti_params *p = call->parameters;
        set_parameter(setup, p->offset, &p->value, sizeof p->value);
    }
}

/* The function is the first parameter of them all. */
static void end_setup(const struct call *call)
{
    struct context *context = *call->result == CUDA_SUCCESS ? context_get(call->context) : NULL;
    struct kernel *kernel =
        context ? context_kernel(context, *(CUfunction *)call->parameters) : NULL;
    if (kernel)
        apply(call, &kernel->legacy);
    kernel_release(kernel);
}

const struct hook legacy_setup_hooks[] = {
    {CALL_ID(cuFuncSetBlockShape), NULL, end_setup},
    {CALL_ID(cuFuncSetSharedSize), NULL, end_setup},
    {CALL_ID(cuParamSetv), NULL, end_setup},
    {CALL_ID(cuParamSeti), NULL, end_setup},
    {CALL_ID(cuParamSetf), NULL, end_setup},
    {0},
};
