/* Modules, libraries and their functions. */
#include "standin.h"

#include "base/util.h"
#include "config/probes.h"

#include <elf.h>

enum {
    MAX_MODULES = 128,
    MAX_LIBRARIES = 4,
};

struct CUkern_st {
    enum handle_kind kind;
    CUlibrary library;
    const char *name;
};

struct CUlib_st {
    const void *image;
    struct CUkern_st kernel; /* the one that was last asked for */
    CUmodule modules[MAX_CONTEXTS];
};

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct CUmod_st modules[MAX_MODULES];
static struct CUlib_st libraries[MAX_LIBRARIES];
static size_t library_count;

/* The tables of sections and of segments come last. */
static size_t image_size(const Elf64_Ehdr *header)
{
    return max_u64(header->e_shoff + (size_t)header->e_shnum * header->e_shentsize,
                   header->e_phoff + (size_t)header->e_phnum * header->e_phentsize);
}

static CUfunction find_function(CUmodule module, const char *name)
{
    for (size_t i = 0; i < cubin_function_count(module->cubin); i++) {
        if (strcmp(module->functions[i].source->name, name) == 0)
            return &module->functions[i];
    }
    return NULL;
}

/* Rewrites the original afresh. If that gives the twin's code, it gives the twin's plan too. */
static bool is_twin_of(CUfunction twin, CUfunction original, struct probe_set probes)
{
    struct error err;
    struct buffer image = {0};
    const struct cubin *cubin = original->module->cubin;
    struct cubin_edit *edit = cubin_edit_new(cubin);
    twin_code_free(&twin->code);
    twin->samples = probes.options.samples;
    bool ok = rewrite_kernel(cubin, original->source, &probes, edit, &twin->code, &err) &&
              cubin_edit_write(edit, &image, &err);
    struct cubin *written = ok ? cubin_parse(image.data, image.size, &err) : NULL;
    const struct cubin_function *code =
        written ? cubin_find_function(written, twin->source->name) : NULL;
    /* Delays follow a seed or a file that only the tracer knows, and are no part of the plan. */
    ok = code && (probes.options.modes & BIT(MODE_DELAY) ||
                  (code->code_size == twin->source->code_size &&
                   memcmp(code->code, twin->source->code, code->code_size) == 0));
    cubin_free(written);
    cubin_edit_free(edit);
    buffer_free(&image);
    return ok;
}

static void find_original(CUfunction twin)
{
    struct config config;
    struct buffer unread = {0};
    struct error err;
    config_load(&config, &unread, &unread, &err);
    twin->chunk_size = config_probes(&config).chunk_size;
    pthread_mutex_lock(&lock);
    for (CUmodule other = modules; other < modules + MAX_MODULES && !twin->original; other++) {
        CUfunction original = other->context == twin->module->context
                                  ? find_function(other, twin->source->name)
                                  : NULL;
        if (original && original->source->parameter_count + 1 == twin->source->parameter_count &&
            (is_twin_of(twin, original, config_probes(&config)) ||
             (config.checks && is_twin_of(twin, original, config_light_probes(&config)))))
            twin->original = original;
    }
    pthread_mutex_unlock(&lock);
    config_free(&config);
    buffer_free(&unread);
}

/* The callback has no handle, and its copy of the cubin does not outlive it. */
static void report_module(CUpti_CallbackId id, CUmodule module)
{
    char *copy = memcpy(malloc(module->image.size), module->image.data, module->image.size);
    CUpti_ModuleResourceData data = {module->id, module->image.size, copy};
    report_resource(id, module->context, &data);
    free(copy);
}

/* Takes the first free place, so that handles are reused. */
static CUmodule load(CUcontext context, const void *image)
{
    struct error err;
    pthread_mutex_lock(&lock);
    CUmodule module = modules;
    while (module->context)
        module++;
    *module = (struct CUmod_st){context, .id = ++context->last_module_id};
    buffer_append(&module->image, image, image_size(image));
    module->cubin = cubin_parse(module->image.data, module->image.size, &err);
    for (size_t i = 0; i < cubin_function_count(module->cubin); i++)
        module->functions[i] = (struct CUfunc_st){HANDLE_FUNCTION, module,
                                                  .source = cubin_function_at(module->cubin, i)};
    pthread_mutex_unlock(&lock);
    report_module(CUPTI_CBID_RESOURCE_MODULE_LOADED, module);
    return module;
}

static void unload(CUmodule module)
{
    report_module(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, module);
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < MAX_FUNCTIONS; i++)
        twin_code_free(&module->functions[i].code);
    cubin_free(module->cubin);
    buffer_free(&module->image);
    module->context = NULL;
    pthread_mutex_unlock(&lock);
}

static CUmodule module_of(CUlibrary library)
{
    CUmodule *module = &library->modules[current_context() - standin_contexts];
    pthread_mutex_lock(&lock);
    if (!*module)
        *module = load(current_context(), library->image);
    pthread_mutex_unlock(&lock);
    return *module;
}

void modules_enter_context(CUcontext context)
{
    CUmoduleLoadingMode mode;
    cuModuleGetLoadingMode(&mode);
    for (size_t i = 0; i < MAX_LIBRARIES; i++) {
        libraries[i].modules[context - standin_contexts] = NULL;
        if (i < library_count && mode == CU_MODULE_EAGER_LOADING)
            module_of(&libraries[i]);
    }
}

void modules_leave_context(CUcontext context)
{
    pthread_mutex_lock(&lock);
    for (CUmodule module = modules; module < modules + MAX_MODULES; module++) {
        if (module->context == context)
            unload(module);
    }
    pthread_mutex_unlock(&lock);
}

CUfunction function_of(CUfunction function_or_kernel)
{
    CUkernel kernel = (CUkernel)function_or_kernel;
    if (kernel->kind == HANDLE_FUNCTION)
        return function_or_kernel;
    return find_function(module_of(kernel->library), kernel->name);
}

uint8_t *variable_in(CUmodule module, const char *name)
{
    size_t used[2] = {0};
    for (size_t i = 0; i < cubin_variable_count(module->cubin); i++) {
        const struct cubin_variable *variable = cubin_variable_at(module->cubin, i);
        uint8_t *space = variable->is_constant ? module->constants : module->variables;
        if (strcmp(variable->name, name) == 0)
            return space + used[variable->is_constant];
        used[variable->is_constant] += variable->size;
    }
    return NULL;
}

HOOKED(cuModuleLoadData, (CUmodule * module, const void *image), module, image)
{
    if (caller_is_tracer() && standin_behaviour.twins_load != CUDA_SUCCESS)
        return standin_behaviour.twins_load;
    CUmodule module = *p->module = load(current_context(), p->image);
    for (size_t i = 0; caller_is_tracer() && i < cubin_function_count(module->cubin); i++)
        find_original(&module->functions[i]);
    return CUDA_SUCCESS;
}

HOOKED(cuModuleUnload, (CUmodule hmod), hmod)
{
    unload(p->hmod);
    return CUDA_SUCCESS;
}

HOOKED(cuModuleGetFunction, (CUfunction * hfunc, CUmodule hmod, const char *name), hfunc, hmod,
       name)
{
    *p->hfunc = find_function(p->hmod, p->name);
    return *p->hfunc ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode *mode)
{
    const char *loading = getenv("CUDA_MODULE_LOADING");
    *mode =
        loading && strcmp(loading, "EAGER") == 0 ? CU_MODULE_EAGER_LOADING : CU_MODULE_LAZY_LOADING;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunctionCount(unsigned *count, CUmodule mod)
{
    *count = (unsigned)cubin_function_count(mod->cubin);
    return CUDA_SUCCESS;
}

CUresult cuModuleEnumerateFunctions(CUfunction *functions, unsigned numFunctions, CUmodule mod)
{
    for (unsigned i = 0; i < numFunctions; i++)
        functions[i] = &mod->functions[i];
    return CUDA_SUCCESS;
}

HOOKED(cuModuleGetGlobal_v2, (CUdeviceptr * dptr, size_t *bytes, CUmodule hmod, const char *name),
       dptr, bytes, hmod, name)
{
    *p->dptr = (uintptr_t)variable_in(p->hmod, p->name);
    return *p->dptr ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

/* Before any context exists, as the runtime registers a program's code. Options are ignored. */
HOOKED(cuLibraryLoadData,
       (CUlibrary * library, const void *code, CUjit_option *jitOptions, void **jitOptionsValues,
        unsigned numJitOptions, CUlibraryOption *libraryOptions, void **libraryOptionValues,
        unsigned numLibraryOptions),
       library, code, jitOptions, jitOptionsValues, numJitOptions, libraryOptions,
       libraryOptionValues, numLibraryOptions)
{
    *p->library = &libraries[library_count++];
    (*p->library)->image = p->code;
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetKernel(CUkernel *pKernel, CUlibrary library, const char *name)
{
    library->kernel = (struct CUkern_st){HANDLE_KERNEL, library, strdup(name)};
    *pKernel = &library->kernel;
    return CUDA_SUCCESS;
}

HOOKED(cuLibraryGetModule, (CUmodule * pMod, CUlibrary library), pMod, library)
{
    *p->pMod = module_of(p->library);
    return CUDA_SUCCESS;
}

HOOKED(cuLibraryGetGlobal, (CUdeviceptr * dptr, size_t *bytes, CUlibrary library, const char *name),
       dptr, bytes, library, name)
{
    return cuModuleGetGlobal_v2_body(
        &(cuModuleGetGlobal_v2_params){p->dptr, p->bytes, module_of(p->library), p->name});
}

HOOKED(cuKernelGetFunction, (CUfunction * pFunc, CUkernel kernel), pFunc, kernel)
{
    if (p->kernel->kind != HANDLE_KERNEL)
        return CUDA_ERROR_INVALID_HANDLE;
    *p->pFunc = function_of((CUfunction)p->kernel);
    return CUDA_SUCCESS;
}

HOOKED(cuKernelSetAttribute, (CUfunction_attribute attrib, int val, CUkernel kernel, CUdevice dev),
       attrib, val, kernel, dev)
{
    function_of((CUfunction)p->kernel)->attributes[p->attrib] = p->val;
    return CUDA_SUCCESS;
}

HOOKED(cuKernelSetCacheConfig, (CUkernel kernel, CUfunc_cache config, CUdevice dev), kernel, config,
       dev)
{
    function_of((CUfunction)p->kernel)->cache_config = p->config;
    return CUDA_SUCCESS;
}

HOOKED(cuFuncSetCacheConfig, (CUfunction hfunc, CUfunc_cache config), hfunc, config)
{
    p->hfunc->cache_config = p->config;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetName(const char **name, CUkernel hfunc)
{
    *name = hfunc->name;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetModule(CUmodule *hmod, CUfunction hfunc)
{
    if (hfunc->kind != HANDLE_FUNCTION)
        return CUDA_ERROR_INVALID_HANDLE;
    *hmod = hfunc->module;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction hfunc)
{
    *name = hfunc->source->name;
    return CUDA_SUCCESS;
}

HOOKED(cuFuncGetAttribute, (int *pi, CUfunction_attribute attrib, CUfunction hfunc), pi, attrib,
       hfunc)
{
    *p->pi = p->attrib == CU_FUNC_ATTRIBUTE_NUM_REGS ? (int)p->hfunc->source->registers
                                                     : p->hfunc->attributes[p->attrib];
    return CUDA_SUCCESS;
}

HOOKED(cuFuncSetAttribute, (CUfunction hfunc, CUfunction_attribute attrib, int value), hfunc,
       attrib, value)
{
    p->hfunc->attributes[p->attrib] = p->value;
    return CUDA_SUCCESS;
}

/* Every parameter of the tests' kernels has 8 bytes. A twin's last one has the rest. */
CUresult cuFuncGetParamInfo(CUfunction func, size_t paramIndex, size_t *paramOffset,
                            size_t *paramSize)
{
    const struct cubin_function *source = func->source;
    *paramOffset = 8 * paramIndex;
    *paramSize =
        paramIndex + 1 == source->parameter_count ? source->parameter_size - *paramOffset : 8;
    return paramIndex < source->parameter_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
