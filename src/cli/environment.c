#include "cli/environment.h"

#include "base/file.h"
#include "run/earlier_run.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LIBRARY "lib/cutracer.so"
#define PRELOADED_FOLDER "cutracer" /* beside the library */
#define PRELOADED_NAME "libcutracer-preload.so"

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

/* To a list that colons separate. What the user has put there stays first. */
static bool append_item(const char *variable, const char *item, struct error *err)
{
    const char *others = setting_getenv(variable);
    struct buffer list = {0};
    buffer_printf(&list, "%s%s%s", others ? others : "", others ? ":" : "", item);
    bool ok = list.failed ? fail_memory(err) : environment_set(variable, buffer_string(&list), err);
    buffer_free(&list);
    return ok;
}

/* Lets a profiler in the program share CUPTI with the tracer; see preload/shared_cupti.c. */
static bool preload_beside(const char *library, struct error *err)
{
    char real[PATH_MAX];
    char folder[PATH_MAX + sizeof PRELOADED_FOLDER];
    char path[sizeof folder + sizeof PRELOADED_NAME];
    if (!realpath(library, real))
        return true;
    snprintf(folder, sizeof folder, "%s/" PRELOADED_FOLDER, dirname(real));
    snprintf(path, sizeof path, "%s/" PRELOADED_NAME, folder);
    /* The loader has no way to quote these. */
    if (access(path, R_OK) != 0 || strpbrk(folder, ":;$"))
        return true;

    /* A space ends an item of LD_PRELOAD, but not one of LD_LIBRARY_PATH. */
    bool has_space = strchr(folder, ' ');
    return (!has_space || append_item("LD_LIBRARY_PATH", folder, err)) &&
           append_item("LD_PRELOAD", has_space ? PRELOADED_NAME : path, err) &&
           /* A program built with AddressSanitizer would refuse to start behind any preload. */
           append_item("ASAN_OPTIONS", "verify_asan_link_order=0", err);
}

bool environment_inject(const char *given, struct error *err)
{
    if (given)
        return set_absolute(INJECTION_VARIABLE, given, err) && preload_beside(given, err);
    if (setting_getenv(INJECTION_VARIABLE))
        return fail(err,
                    INJECTION_VARIABLE " is already set, to %s; unset it, or give --cutracer-so",
                    getenv(INJECTION_VARIABLE));
    char found[PATH_MAX];
    return find_library(found, err) && environment_set(INJECTION_VARIABLE, found, err) &&
           preload_beside(found, err);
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

bool environment_begin_run(struct error *err)
{
    return environment_set_number(RUN_VARIABLE, job_fresh_number(), err);
}

void environment_clear_earlier_run(bool says_where)
{
    const char *given = setting_getenv("CUTRACER_OUTPUT_DIR");
    struct buffer path = {0};
    if (given)
        buffer_printf(&path, "%s%s", given, path_separator(given));
    const char *folder = buffer_string(&path);

    struct job job = job_of_this_process();
    struct buffer name = {0};
    struct run_lock run_lock;
    struct error err;
    run_lock_take(&run_lock, folder);
    bool ok = earlier_run_move_aside(folder, &job, &name, &err);
    run_lock_release(&run_lock);
    if (!ok)
        fprintf(stderr, "cutracer: WARNING: %s\n", err.message);
    else if (says_where && name.size > 0)
        fprintf(stderr, "cutracer: " EARLIER_RUN_NOTICE "\n", folder, buffer_string(&name));
    buffer_free(&name);
    buffer_free(&path);
}
