/* Finds the programs and libraries that come with CUDA or with Python wheels. The places, in order:

     1. PATH for a program, LD_LIBRARY_PATH for a library;
     2. the toolkits at CUDA_HOME, CUDA_PATH and /usr/local/cuda;
     3. the wheels beside any that this process has loaded, and those in CUTRACER_PACKAGE_PATH;
     4. the environments of the running interpreter, VIRTUAL_ENV and CONDA_PREFIX, and their wheels;
     5. our own installation, the wheels beside it, and the tools in a checkout's build/;
     6. the wheels of any Python on PATH. */
#pragma once

#include <limits.h>
#include <stdbool.h>

enum locate_kind {
    LOCATE_PROGRAM,
    LOCATE_LIBRARY,
};

/* Returns true to end the search. */
typedef bool locate_visitor(const char *path, void *context);

/* Offers each file that matches `name`, a shell pattern such as "libcupti.so*", until one is taken.
   Returns whether one was. A file that lies in several of the places is offered again. */
bool locate_each(const char *name, enum locate_kind kind, locate_visitor *visit, void *context);

/* The first match. */
bool locate_file(const char *name, enum locate_kind kind, char path[PATH_MAX]);
