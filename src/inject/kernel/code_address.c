#include "inject/kernel/code_address.h"

#include "inject/kernel/modules.h"

#include <pthread.h>
#include <string.h>

enum {
    WORDS_SEARCHED = 32, /* driver 580 has it in word 13 */
    NOT_FOUND = -1,
};

static const char sample_ptx[] = ".version 7.8\n.target sm_75\n.address_size 64\n"
                                 ".visible .func sample() { ret; }\n"
                                 ".visible .global .u64 pointer = sample;\n"
                                 ".visible .entry keep() { .reg .u64 target;\n"
                                 "  ld.global.u64 target, [pointer];\n"
                                 "  signature: .callprototype _ ();\n"
                                 "  call target, signature; ret; }\n";

static int address_word = NOT_FOUND;

static CUdeviceptr word_of(CUfunction function, int index)
{
    CUdeviceptr word;
    memcpy(&word, (const CUdeviceptr *)function + index, sizeof word);
    return word;
}

/* Only linked code has absolute function pointers. */
static CUmodule load_sample(void)
{
    CUmodule module = NULL;
    struct error ignored;
    modules_ignore(true);
    driver_load_linked(&module, sample_ptx, &ignored);
    modules_ignore(false);
    return module;
}

static CUdeviceptr read_pointer(CUmodule module)
{
    CUdeviceptr variable = 0;
    CUdeviceptr value = 0;
    bool ok = driver.cuModuleGetGlobal_v2(&variable, NULL, module, "pointer") == CUDA_SUCCESS &&
              driver_read(&value, variable, sizeof value);
    return ok ? value : 0;
}

static void calibrate(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    CUmodule module = load_sample();
    CUfunction sample = NULL;
    if (module && driver.cuModuleGetFunction(&sample, module, "sample") == CUDA_SUCCESS) {
        CUdeviceptr address = read_pointer(module);
        for (int i = 0; address && address_word == NOT_FOUND && i < WORDS_SEARCHED; i++)
            address_word = word_of(sample, i) == address ? i : NOT_FOUND;
    }
    driver.cuThreadExchangeStreamCaptureMode(&mode);
}

CUdeviceptr code_address_of(CUfunction function)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, calibrate);
    return address_word == NOT_FOUND ? 0 : word_of(function, address_word);
}
