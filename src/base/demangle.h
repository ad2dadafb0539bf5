/* Names of functions. The caller frees each result, which is NULL only if memory runs out. */
#pragma once

/* The C++ name that `symbol` stands for, or a copy of it. */
char *demangle(const char *symbol);

/* The rest take a name that is mangled or not. */

/* With its namespaces, but with no types or template arguments. */
char *plain_function_name(const char *symbol);

enum {
    MAX_SHORT_NAME = 96,
};

/* A name to show, such as "scale<4, float>". Of long template arguments it keeps those that say
   what the kernel does: "vectorized_elementwise_kernel<log_kernel_cuda>". */
char *short_kernel_name(const char *symbol);
