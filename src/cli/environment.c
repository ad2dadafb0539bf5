#include "cli/environment.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LIBRARY "lib/cutracer.so"

bool environment_set(const char *variable, const char *value, struct error *err)
{
    return setenv(variable, value, true) == 0 || fail_memory(err);
}

bool environment_set_number(const char *variable, uint64_t value, struct error *err)
{
    char text[32];
    snprintf(text, sizeof text, "%" PRIu64, value);
    return environment_set(variable, text, err);
}

bool environment_offer(const char *variable, const char *value, struct error *err)
{
    return setting_getenv(variable) || environment_set(variable, value, err);
}

/* The program may change its working directory before it starts CUDA. */
static bool set_absolute(const char *variable, const char *path, struct error *err)
{
    if (path[0] == '/')
        return environment_set(variable, path, err);
    char folder[PATH_MAX];
    if (!getcwd(folder, sizeof folder))
        return fail(err, "the working directory: %s", strerror(errno));

    struct buffer absolute = {0};
    buffer_printf(&absolute, "%s/%s", folder, path);
    bool ok = absolute.failed ? fail_memory(err)
                              : environment_set(variable, buffer_string(&absolute), err);
    buffer_free(&absolute);
    return ok;
}

bool environment_apply(const struct setting *setting, const char *value, struct error *err)
{
    struct config scratch;
    if (!setting_parse(setting, value, &scratch, err))
        return false;
    if (setting->type == SETTING_PATH)
        return set_absolute(setting->variable, value, err);
    return environment_set(setting->variable, value, err);
}

static bool find_library(char found[PATH_MAX], struct error *err)
{
    char program[PATH_MAX];
    char beside[PATH_MAX + sizeof "/../" LIBRARY] = LIBRARY;
    if (realpath("/proc/self/exe", program)) {
        int folder_length = (int)(strrchr(program, '/') - program);
        snprintf(beside, sizeof beside, "%.*s/../" LIBRARY, folder_length, program);
    }
    return realpath(beside, found) || realpath(LIBRARY, found) ||
           fail(err, "found neither %s nor ./" LIBRARY "; run `make`, or give --cutracer-so",
                beside);
}

bool environment_inject(const char *given, struct error *err)
{
    if (given)
        return set_absolute(INJECTION_VARIABLE, given, err);
    if (setting_getenv(INJECTION_VARIABLE))
        return fail(err,
                    INJECTION_VARIABLE " is already set, to %s; unset it, or give --cutracer-so",
                    getenv(INJECTION_VARIABLE));
    char found[PATH_MAX];
    return find_library(found, err) && environment_set(INJECTION_VARIABLE, found, err);
}

bool environment_check(struct error *err)
{
    struct config config;
    struct buffer unused = {0};
    bool ok = config_load(&config, &unused, &unused, err);
    config_free(&config);
    buffer_free(&unused);
    return ok;
}
