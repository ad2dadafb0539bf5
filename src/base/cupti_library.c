#include "base/cupti_library.h"

#include "base/locate.h"
#include "base/util.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void *_Atomic accepted;

struct attempt {
    cupti_test *accepts;
    void *context;
    void *handle;
    struct error refusal; /* why the last file that was there did not serve */
};

struct loaded_search {
    const char *stem;
    char path[PATH_MAX];
};

static int match_loaded(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct loaded_search *search = context;
    const char *slash = strrchr(object->dlpi_name, '/');
    size_t length = strlen(search->stem);
    /* Wheels rename the copies that they bundle, as in libcudart-1a2b3c4d.so.12. */
    if (!slash || strncmp(slash + 1, search->stem, length) != 0 ||
        (slash[1 + length] != '.' && slash[1 + length] != '-'))
        return 0;
    return snprintf(search->path, PATH_MAX, "%s", object->dlpi_name) < PATH_MAX;
}

static bool try_library(const char *path, void *context)
{
    struct attempt *attempt = context;
    attempt->handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const char *cause = dlerror();
    if (cause && access(path, F_OK) == 0)
        error_set(&attempt->refusal, " (%s)", cause);
    struct error why;
    if (!attempt->handle || !attempt->accepts)
        return attempt->handle != NULL;
    if (attempt->accepts(attempt->handle, attempt->context, &why))
        return true;
    error_set(&attempt->refusal, " (%s: %s)", path, why.message);
    return false;
}

static bool try_loaded(struct attempt *attempt)
{
    struct loaded_search search = {.stem = "libcupti"};
    return dl_iterate_phdr(match_loaded, &search) && try_library(search.path, attempt);
}

static bool try_beside(const char *stem, struct attempt *attempt)
{
    /* A toolkit or a CUDA 13 wheel, a CUDA 12 wheel, and the toolkit's two older layouts. */
    static const char *const folders[] = {
        ".",
        "../../cuda_cupti/lib",
        "../extras/CUPTI/lib64",
        "../../../extras/CUPTI/lib64",
    };
    struct loaded_search search = {.stem = stem};
    if (!dl_iterate_phdr(match_loaded, &search))
        return false;

    char *name = strrchr(search.path, '/');
    *name++ = '\0';
    const char *version = strstr(name, ".so");
    for (size_t i = 0; version && i < COUNT_OF(folders); i++) {
        char path[2 * PATH_MAX];
        snprintf(path, sizeof path, "%s/%s/libcupti%s", search.path, folders[i], version);
        if (try_library(path, attempt))
            return true;
    }
    return false;
}

void *cupti_library_find(cupti_test *accepts, void *context, struct error *err)
{
    struct attempt attempt = {.accepts = accepts, .context = context};
    if (try_loaded(&attempt) || try_beside("libcudart", &attempt) ||
        try_beside("libcublas", &attempt) || try_library("libcupti.so.13", &attempt) ||
        try_library("libcupti.so.12", &attempt) ||
        locate_each("libcupti.so*", LOCATE_LIBRARY, try_library, &attempt)) {
        accepted = attempt.handle;
        return attempt.handle;
    }

    error_set(err,
              "found no usable CUPTI library%s; get it with `pip install nvidia-cuda-cupti` "
              "(nvidia-cuda-cupti-cu12 for CUDA 12) or with the CUDA toolkit, or add the folder of "
              "libcupti.so to LD_LIBRARY_PATH",
              attempt.refusal.message);
    return NULL;
}

void *cupti_library_open(struct error *err)
{
    void *library = accepted;
    return library ? library : cupti_library_find(NULL, NULL, err);
}
