#include "run/python_files.h"

#include "base/util.h"

#include <fnmatch.h>
#include <stddef.h>

/* The first match counts. */
static const struct {
    const char *pattern;
    enum owner owner;
} owners[] = {
    {"*-packages/torch/*", OWNER_FRAMEWORK},
    {"*-packages/triton/*", OWNER_FRAMEWORK},
    {"*-packages/jax*/*", OWNER_FRAMEWORK},
    {"*-packages/cupy*/*", OWNER_FRAMEWORK},
    {"*-packages/numba*/*", OWNER_FRAMEWORK},
    {"*/site-packages/*", OWNER_PACKAGE},
    {"*/dist-packages/*", OWNER_PACKAGE},
    {"*/lib*/python3.*/*", OWNER_FRAMEWORK},
    {"<frozen *", OWNER_FRAMEWORK},
    /* Frameworks that run from their sources. */
    {"*/torch/_*", OWNER_FRAMEWORK},
    {"*/torch/nn/*", OWNER_FRAMEWORK},
    {"*/torch/autograd/*", OWNER_FRAMEWORK},
    {"*/torch/optim/*", OWNER_FRAMEWORK},
    {"*/triton/runtime/*", OWNER_FRAMEWORK},
    {"*/triton/backends/*", OWNER_FRAMEWORK},
    {"<eval_with_key>*", OWNER_FRAMEWORK},
    /* The script with which pip starts an installed program. */
    {"*/bin/*.py", OWNER_USER},
    {"*/bin/*", OWNER_FRAMEWORK},
};

/* Its name is a hash of 52 characters. */
bool is_inductor_file(const char *path)
{
    return fnmatch("*/[a-z2-7][a-z2-7]/c???????????????????????????????????????????????????.py",
                   path, 0) == 0;
}

enum owner owner_of_file(const char *path)
{
    if (is_inductor_file(path))
        return OWNER_FRAMEWORK;
    for (size_t i = 0; i < COUNT_OF(owners); i++) {
        if (fnmatch(owners[i].pattern, path, 0) == 0)
            return owners[i].owner;
    }
    return OWNER_USER;
}
