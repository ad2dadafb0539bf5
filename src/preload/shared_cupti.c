/* CUPTI takes one subscriber. This library is that one, and passes callbacks on to the tracer and
 * to a profiler, such as torch.profiler, whose calls to CUPTI it answers in CUPTI's place.
 *
 * The real subscription lasts as long as the process, and nothing in it is ever disabled, so the
 * profiler's coming and going cannot make the tracer miss a launch. */
#include "preload/shared_cupti.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* With room for CUPTIs newer than our header. */
enum {
    DOMAINS = 16,
    CALLBACKS_IN_A_DOMAIN = 4096,
};

/* A client's address is its CUpti_SubscriberHandle. */
struct client {
    _Atomic CUpti_CallbackFunc callback; /* NULL unless it has subscribed */
    void *_Atomic userdata;
    atomic_bool wants[DOMAINS][CALLBACKS_IN_A_DOMAIN];
};

static struct client tracer;
static struct client profiler;
static _Thread_local unsigned tracer_depth;

/* Recursive, in case subscribing starts CUDA, and thereby the tracer. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static void *_Atomic real_library;
static CUpti_SubscriberHandle real_subscriber;

static bool is_in_table(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    return (unsigned)domain < DOMAINS && id < CALLBACKS_IN_A_DOMAIN;
}

static void tell(struct client *client, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                 const void *data)
{
    CUpti_CallbackFunc callback = client->wants[domain][id] ? client->callback : NULL;
    if (callback)
        callback(client->userdata, domain, id, data);
}

/* The profiler sees the program's own parameters, and none of the tracer's calls. */
static void CUPTIAPI dispatch(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                              const void *data)
{
    (void)unused;
    if (!is_in_table(domain, id))
        return;
    bool is_end = domain == CUPTI_CB_DOMAIN_DRIVER_API &&
                  ((const CUpti_CallbackData *)data)->callbackSite == CUPTI_API_EXIT;
    if (tracer_depth == 0 && !is_end)
        tell(&profiler, domain, id, data);
    tracer_depth++;
    tell(&tracer, domain, id, data);
    tracer_depth--;
    if (tracer_depth == 0 && is_end)
        tell(&profiler, domain, id, data);
}

struct object_search {
    size_t skipped;
    const char *path;
};

static int take_path(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct object_search *search = context;
    search->path = object->dlpi_name;
    return search->skipped-- == 0;
}

/* RTLD_NEXT would miss a CUPTI that Python has loaded for one extension alone. */
static void *find_library(void)
{
    void *library = real_library;
    for (size_t i = 0; !library; i++) {
        struct object_search search = {i, NULL};
        if (!dl_iterate_phdr(take_path, &search))
            break;
        void *object = *search.path ? dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        if (object && dlsym(object, "cuptiGetVersion"))
            library = object;
        else if (object)
            dlclose(object);
    }
    return library;
}

static void *find_function(void *library, const char *name)
{
    return library ? dlsym(library, name) : NULL;
}

#define CALL_IN(library, name, ...)                                                                \
    (find_function(library, #name) ? ((__typeof__(name) *)dlsym(library, #name))(__VA_ARGS__)      \
                                   : CUPTI_ERROR_NOT_INITIALIZED)
#define CALL_REAL(name, ...) CALL_IN(find_library(), name, __VA_ARGS__)

static CUptiResult subscribe(struct client *client, void *library, CUpti_SubscriberHandle *handle,
                             CUpti_CallbackFunc callback, void *userdata)
{
    if (!handle)
        return CUPTI_ERROR_INVALID_PARAMETER;
    CUptiResult result = CUPTI_SUCCESS;
    CUpti_SubscriberHandle subscriber = NULL;
    pthread_mutex_lock(&lock);
    if (!real_library)
        result = CALL_IN(library, cuptiSubscribe, &subscriber, dispatch, NULL);
    if (!real_library && result == CUPTI_SUCCESS) {
        real_subscriber = subscriber;
        real_library = library;
    }
    if (real_library)
        result = client->callback ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED : CUPTI_SUCCESS;
    if (result == CUPTI_SUCCESS) {
        client->userdata = userdata;
        client->callback = callback;
        *handle = (CUpti_SubscriberHandle)client;
    }
    pthread_mutex_unlock(&lock);
    return result;
}

/* NULL for a handle that CUPTI itself gave out. */
static struct client *client_of(CUpti_SubscriberHandle handle)
{
    struct client *client = (struct client *)handle;
    return client == &tracer || client == &profiler ? client : NULL;
}

static void want_domain(struct client *client, unsigned domain, bool wants)
{
    for (unsigned id = 0; id < CALLBACKS_IN_A_DOMAIN; id++)
        client->wants[domain][id] = wants;
}

static void want_all(struct client *client, bool wants)
{
    for (unsigned domain = 0; domain < DOMAINS; domain++)
        want_domain(client, domain, wants);
}

static CUptiResult enable_callback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                   CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
    struct client *client = client_of(subscriber);
    if (!client)
        return CALL_REAL(cuptiEnableCallback, enable, subscriber, domain, cbid);
    if (!is_in_table(domain, cbid))
        return CUPTI_ERROR_INVALID_PARAMETER;
    CUptiResult result =
        enable ? CALL_REAL(cuptiEnableCallback, 1, real_subscriber, domain, cbid) : CUPTI_SUCCESS;
    if (result == CUPTI_SUCCESS)
        client->wants[domain][cbid] = enable;
    return result;
}

static CUptiResult subscribe_tracer(void *library, CUpti_SubscriberHandle *subscriber,
                                    CUpti_CallbackFunc callback)
{
    return subscribe(&tracer, library, subscriber, callback, NULL);
}

const struct shared_cupti cutracer_shared_cupti = {subscribe_tracer, enable_callback};

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                           void *userdata)
{
    return subscribe(&profiler, find_library(), subscriber, callback, userdata);
}

CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                              void *userdata, CUpti_SubscriberParams *pParams)
{
    CUptiResult result = subscribe(&profiler, find_library(), subscriber, callback, userdata);
    /* CUPTI names who is in the way, and a newer one may have room for more. */
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        return CALL_REAL(cuptiSubscribe_v2, subscriber, callback, userdata, pParams);
    return result;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
    struct client *client = client_of(subscriber);
    if (!client)
        return CALL_REAL(cuptiUnsubscribe, subscriber);
    want_all(client, false);
    client->callback = NULL;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
    return enable_callback(enable, subscriber, domain, cbid);
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle subscriber,
                              CUpti_CallbackDomain domain)
{
    struct client *client = client_of(subscriber);
    if (!client)
        return CALL_REAL(cuptiEnableDomain, enable, subscriber, domain);
    if (!is_in_table(domain, 0))
        return CUPTI_ERROR_INVALID_PARAMETER;
    CUptiResult result =
        enable ? CALL_REAL(cuptiEnableDomain, 1, real_subscriber, domain) : CUPTI_SUCCESS;
    if (result == CUPTI_SUCCESS)
        want_domain(client, domain, enable);
    return result;
}

CUptiResult cuptiEnableAllDomains(uint32_t enable, CUpti_SubscriberHandle subscriber)
{
    struct client *client = client_of(subscriber);
    if (!client)
        return CALL_REAL(cuptiEnableAllDomains, enable, subscriber);
    CUptiResult result =
        enable ? CALL_REAL(cuptiEnableAllDomains, 1, real_subscriber) : CUPTI_SUCCESS;
    if (result == CUPTI_SUCCESS)
        want_all(client, enable);
    return result;
}

CUptiResult cuptiGetCallbackState(uint32_t *enable, CUpti_SubscriberHandle subscriber,
                                  CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
    struct client *client = client_of(subscriber);
    if (!client)
        return CALL_REAL(cuptiGetCallbackState, enable, subscriber, domain, cbid);
    if (!enable || !is_in_table(domain, cbid))
        return CUPTI_ERROR_INVALID_PARAMETER;
    *enable = client->wants[domain][cbid];
    return CUPTI_SUCCESS;
}

/* The real one would end the tracer's callbacks too, so this only ends what the profiler began. */
CUptiResult cuptiFinalize(void)
{
    if (!real_library)
        return CALL_REAL(cuptiFinalize, );
    for (CUpti_ActivityKind kind = CUPTI_ACTIVITY_KIND_MEMCPY; kind < CUPTI_ACTIVITY_KIND_COUNT;
         kind++)
        (void)CALL_REAL(cuptiActivityDisable, kind);
    want_all(&profiler, false);
    profiler.callback = NULL;
    return CUPTI_SUCCESS;
}
