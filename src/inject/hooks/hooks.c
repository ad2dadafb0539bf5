/* Subscribes to CUPTI, and sends each callback to its hooks. */
#include "inject/hooks/hooks.h"

#include "base/cupti_library.h"
#include "base/util.h"
#include "inject/hang/blocking.h"
#include "inject/hang/captures.h"
#include "inject/hang/outside.h"
#include "inject/host/events.h"
#include "inject/host/pytorch_pool.h"
#include "inject/kernel/function_attributes.h"
#include "inject/launch/context.h"
#include "inject/launch/green_contexts.h"
#include "inject/process/session.h"
#include "preload/shared_cupti.h"

#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

/* A call has a list of hooks in each role. */
enum role {
    ROLE_ORIGIN,
    ROLE_PROGRAM,
    ROLE_RESULT,
    ROLES,
};

enum {
    HOOKS_PER_CALL = 8,
};

struct hook_list {
    const struct hook *items[HOOKS_PER_CALL];
    size_t count;
};

static struct hook_list hooks[CUPTI_DRIVER_TRACE_CBID_SIZE][ROLES];
static atomic_bool stopped;

/* A call whose start was hooked has its end hooked too, whatever happens between. */
static _Thread_local const struct hook_list *entered;

static void on_resource(CUpti_CallbackId id, const CUpti_ResourceData *resource)
{
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
        host_event_send(
            &(struct host_event){HOST_CONTEXT_END, .context = (uintptr_t)resource->context});
        context_destroy(resource->context);
        modules_remove_context(resource->context);
        return;
    }
    const CUpti_ModuleResourceData *module = resource->resourceDescriptor;
    if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
        modules_add(resource->context, module->moduleId, module->pCubin, module->cubinSize);
    } else {
        struct module *gone = modules_remove(resource->context, module->moduleId);
        context_forget_module(resource->context, gone);
        module_release(gone);
    }
}

static bool is_per_thread_form(const char *name)
{
    const char *suffix = name ? strrchr(name, '_') : NULL;
    return suffix && (strcmp(suffix, "_ptsz") == 0 || strcmp(suffix, "_ptds") == 0);
}

/* Hooks nest: the first to see a call's start is the last to see its end. */
static void run(const struct hook_list *list, const CUpti_CallbackData *data)
{
    bool is_start = data->callbackSite == CUPTI_API_ENTER;
    for (size_t i = 0; i < list->count; i++) {
        const struct hook *hook = list->items[is_start ? i : list->count - 1 - i];
        void (*action)(const struct call *) = is_start ? hook->enter : hook->exit;
        if (!action)
            continue;
        action(&(struct call){
            .id = hook->id,
            .context = data->context,
            .parameters = (void *)data->functionParams,
            .result = data->functionReturnValue,
            .per_thread_stream = is_per_thread_form(data->functionName),
        });
    }
}

static void on_call(CUpti_CallbackId id, const CUpti_CallbackData *data)
{
    const struct hook_list *list = &hooks[id][ROLE_PROGRAM];
    bool is_start = data->callbackSite == CUPTI_API_ENTER;
    run(&hooks[id][ROLE_ORIGIN], data);
    if (!list->count || calls_are_own || (is_start ? stopped : entered != list))
        return;

    calls_are_own = true;
    run(list, data);
    calls_are_own = false;
    entered = is_start ? list : NULL;
}

static void CUPTIAPI on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                 const void *data)
{
    (void)unused;
    int saved_errno = errno;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && id < CUPTI_DRIVER_TRACE_CBID_SIZE) {
        on_call(id, data);
        if (!calls_are_own && !stopped)
            run(&hooks[id][ROLE_RESULT], data);
    } else if (domain == CUPTI_CB_DOMAIN_RESOURCE && !stopped) {
        on_resource(id, data);
    }
    errno = saved_errno;
}

struct cupti {
    __typeof__(cuptiEnableCallback) *enable;
    CUpti_SubscriberHandle subscriber;
    CUptiResult result;
};

static bool try_subscribing(void *library, void *context, struct error *why)
{
    struct cupti *cupti = context;
    __typeof__(cuptiSubscribe) *subscribe_alone;
    *(void **)&subscribe_alone = dlsym(library, "cuptiSubscribe");
    *(void **)&cupti->enable = dlsym(library, "cuptiEnableCallback");
    if (!subscribe_alone || !cupti->enable)
        return fail(why, "it has no callback interface");

    const struct shared_cupti *shared = dlsym(RTLD_DEFAULT, SHARED_CUPTI_SYMBOL);
    if (shared)
        cupti->enable = shared->enable;
    cupti->result = shared ? shared->subscribe(library, &cupti->subscriber, on_callback)
                           : subscribe_alone(&cupti->subscriber, on_callback, NULL);
    /* Another tool has the driver's one place, so no other CUPTI would do better. */
    return cupti->result == CUPTI_SUCCESS ||
           cupti->result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED ||
           fail(why, "cuptiSubscribe failed with error %d, as when it does not suit the driver",
                cupti->result);
}

static bool subscribe(struct cupti *cupti, struct error *err)
{
    return cupti_library_find(try_subscribing, cupti, err) &&
           (cupti->result == CUPTI_SUCCESS ||
            fail(err, "CUPTI takes one subscriber, and another tool (Nsight, compute-sanitizer or "
                      "a profiler in the program) has subscribed"));
}

static void add_hooks(const struct hook *table, enum role role)
{
    for (const struct hook *hook = table; hook->id; hook++) {
        struct hook_list *list = &hooks[hook->id][role];
        assert(list->count < HOOKS_PER_CALL);
        list->items[list->count++] = hook;
    }
}

static void add_sources(const struct host_source *sources)
{
    for (const struct host_source *source = sources; source->hooks; source++) {
        if (source->kinds & session_config()->host_events)
            add_hooks(source->hooks, ROLE_PROGRAM);
    }
}

/* A running kernel can hold up a wait, a load, and whatever joins a stream whose queue is full. */
static void add_blocking_hooks(void)
{
    const struct hook *tables[] = {wait_hooks, origin_hooks, module_hooks, stream_sources->hooks,
                                   transfer_sources->hooks};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const struct hook *hook = tables[i]; hook->id; hook++)
            hooks[hook->id][ROLE_PROGRAM] = (struct hook_list){{&blocking_hook}, 1};
    }
}

/* Where several tables name one call, its start is hooked in this order. */
static void add_all_hooks(void)
{
    add_hooks(origin_hooks, ROLE_ORIGIN);
    if (session_config()->folds_loops)
        add_blocking_hooks();    /* first, since our own hooks can load too */
    add_sources(stream_sources); /* around launch_hooks and replay_hooks */
    add_sources(memory_sources);
    add_sources(transfer_sources);
    add_hooks(module_hooks, ROLE_PROGRAM);
    add_hooks(attribute_hooks, ROLE_PROGRAM);
    add_hooks(launch_hooks, ROLE_PROGRAM);
    add_hooks(legacy_setup_hooks, ROLE_PROGRAM);
    add_hooks(graph_hooks, ROLE_PROGRAM);
    add_hooks(graph_edit_hooks, ROLE_PROGRAM);
    add_hooks(replay_hooks, ROLE_PROGRAM);
    add_hooks(address_hooks, ROLE_PROGRAM);
    add_hooks(capture_hooks, ROLE_PROGRAM);
    add_hooks(green_context_hooks, ROLE_PROGRAM);
    add_hooks(region_hooks, ROLE_PROGRAM);
    add_hooks(stream_end_hooks, ROLE_PROGRAM);
    if (session_config()->modes)
        add_hooks(fault_hooks, ROLE_RESULT);
    if (config_rewrites(session_config()))
        add_hooks(wait_hooks, ROLE_PROGRAM);
}

static bool is_hooked(CUpti_CallbackId id)
{
    return hooks[id][ROLE_ORIGIN].count || hooks[id][ROLE_PROGRAM].count ||
           hooks[id][ROLE_RESULT].count;
}

bool hooks_install(struct error *err)
{
    static const CUpti_CallbackId resources[] = {
        CUPTI_CBID_RESOURCE_MODULE_LOADED,
        CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
        CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
    };
    struct cupti cupti;
    if (!subscribe(&cupti, err))
        return false;
    host_events_start(session_config()->folds_loops ? outside_follow : NULL);
    pytorch_pool_follow(); /* before the first tensor is asked for */
    for (size_t i = 0; i < COUNT_OF(resources); i++) {
        CUptiResult result =
            cupti.enable(1, cupti.subscriber, CUPTI_CB_DOMAIN_RESOURCE, resources[i]);
        if (result != CUPTI_SUCCESS)
            return fail(err, "cuptiEnableCallback failed with error %d", result);
    }
    add_all_hooks();
    /* An older CUPTI refuses calls that it does not know, which no program of its time makes. */
    for (CUpti_CallbackId id = 0; id < CUPTI_DRIVER_TRACE_CBID_SIZE; id++)
        if (is_hooked(id))
            cupti.enable(1, cupti.subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
    return true;
}

void hooks_stop(void)
{
    stopped = true;
}
