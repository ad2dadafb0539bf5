// Keeps a statement out of the code for architectures that lack its instructions.
#pragma once

#ifdef __CUDA_ARCH__
#define SM (__CUDA_ARCH__ / 10)
#else
#define SM 0
#endif

#define ON(condition, ...)                                                                         \
    if constexpr (condition) {                                                                     \
        __VA_ARGS__;                                                                               \
    }
#define SINCE(sm, ...) ON(SM >= (sm), __VA_ARGS__)
