#include "analysis/libraries.h"

#include "base/util.h"

#include <fnmatch.h>
#include <stddef.h>

/* The libraries give their kernels no other mark. */
const char *library_of(const char *name)
{
    static const char *const patterns[][2] = {
        {"nvjet_*", "cuBLAS"},
        {"sm[0-9]*_cublas", "cuBLAS"},
        {"cudnn_*", "cuDNN"},
        {"_ZN5cudnn*", "cuDNN"},
        {"sm[0-9]*_cudnn", "cuDNN"},
        {"_ZN8cublasLt*", "cuBLAS"},
        {"_Z*_fft*EPT*padding_t*", "cuFFT"},
        {"_Z*getrf_*params_I*", "cuSOLVER"},
        {"_Z*geqr2_?mem_domino*", "cuSOLVER"},
        {"_Z16svd_music_kernelI*", "cuSOLVER"},
        {"_Z*fmha_cutlassF_*PyTorchMemEffAttention*", "PyTorch"},
    };
    for (size_t i = 0; name && i < COUNT_OF(patterns); i++) {
        if (fnmatch(patterns[i][0], name, 0) == 0)
            return patterns[i][1];
    }
    return NULL;
}
