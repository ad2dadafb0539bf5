#include "driver.h"

#include "base/cupti_library.h"
#include "inject/process/callstack.h"
#include "inject/process/launch_log.h"
#include "inject/process/log.h"
#include "inject/process/manifest.h"
#include "inject/process/origins.h"
#include "inject/process/session.h"
#include "inject/process/startup.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define STREAM UINT64_C(18446744073709551615)

static const struct trace_kernel kernel = {
    .mangled_name = "_Z3addIfEvPT_",
    .unmangled_name = "void add<float>(float*)",
    .checksum = 0x0f912d774e56b113,
    .address = 0x7f5c177ced00,
    .registers = 32,
    .shared_static = 1024,
};

static struct error answer;

void driver_start(void)
{
    if (!session_start(&answer)) {
        fprintf(stderr, "FATAL: %s\n", answer.message);
        exit(1);
    }
}

static struct trace_launch make_launch(int id)
{
    return (struct trace_launch){
        .kernel = &kernel,
        .context = 0x5594816fac80,
        .launch_id = (uint64_t)id,
        .grid = {2147483647, 2, 3},
        .block = {64, 4, 1},
        .shared_dynamic = 16,
    };
}

void driver_launch(int id, bool is_graph_node)
{
    struct trace_launch launch = make_launch(id);
    if (launch_log_wants_callstack())
        callstack_capture(&launch, false);
    launch_log_write(&launch, STREAM, is_graph_node);
}

uint32_t driver_launch_selected(void)
{
    struct trace_launch selected = make_launch(0);
    callstack_capture(&selected, true);
    return selected.source.origin;
}

const char *driver_describe(uint32_t origin)
{
    static _Thread_local struct launch_words words;
    words = origins_describe(&(struct trace_launch){&kernel, .source.origin = origin});
    return words.origin;
}

static _Atomic enum {
    NO_LAUNCHER,
    WAITING,
    LET,
    LAUNCHED
} stage;

void driver_launch_when_let(void)
{
    for (stage = WAITING; stage != LET;)
        sched_yield();
    driver_launch_selected();
    stage = LAUNCHED;
}

void driver_await_launcher(void)
{
    while (stage != WAITING)
        sched_yield();
}

void driver_let_launch(void)
{
    for (stage = LET; stage != LAUNCHED;)
        sched_yield();
}

void driver_launch_for_ever(void)
{
    for (;;)
        driver_launch_selected();
}

void driver_launch_while_raising(void)
{
    void (*set_error)(void *type, const char *message);
    *(void **)&set_error = dlsym(RTLD_DEFAULT, "PyErr_SetString");
    void **value_error = dlsym(RTLD_DEFAULT, "PyExc_ValueError");
    set_error(*value_error, "still pending");
    driver_launch(0, false);
}

static void launch_first(void)
{
    driver_launch(0, false);
}

static void *run_thread(void *unused)
{
    launch_first();
    return unused;
}

void driver_launch_from_new_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_thread, NULL) == 0)
        pthread_join(thread, NULL);
}

void driver_launch_at_exit(void)
{
    atexit(launch_first);
}

void driver_note_trace(int id, const char *file, const char *incomplete, const char *declined)
{
    struct trace_launch launch = make_launch(id);
    manifest_write(&(struct manifest_entry){
        .launch = &launch,
        .device = 1,
        .device_uuid = "GPU-0123",
        .file = file,
        .records = 5000000000,
        .bytes = 700,
        .incomplete = incomplete,
        .declined = declined,
    });
}

void driver_log_levels(void)
{
    log_debug("level %s", "debug");
    log_info("level %s", "info");
    log_notice("level %s", "notice");
    log_warning("level %s", "warning");
}

const char *driver_shown_path(const char *name)
{
    struct output_path path;
    if (session_path(name, &path, &answer))
        error_set(&answer, "%s", path.shown);
    output_path_free(&path);
    return answer.message;
}

const char *driver_cupti_path(void)
{
    void *handle = cupti_library_open(&answer);
    struct link_map *map;
    return handle && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : answer.message;
}
