/* The allocator tells the profiler of each block, with its rounded size, through a call into
   another library, which is redirected here. The size that was asked for is the argument of
   `allocate`, the first method of every c10::Allocator. */
#include "inject/host/pytorch_pool.h"

#include "inject/host/events.h"
#include "inject/process/manifest.h"
#include "inject/process/session.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#define ALLOCATOR "_ZN3c104cuda20CUDACachingAllocator9allocatorE"
#define REPORT "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

enum {
    TYPE_SLOT = -1,    /* among an object's methods */
    ALLOCATE_SLOT = 2, /* after the two destructors */
};

struct type_info {
    const void *methods;
    const char *name;
};

/* A c10::DataPtr, which is returned through a hidden first argument, starts with its address. */
typedef void **allocate_function(void **result, void *allocator, size_t size);
typedef void report_function(void *address, int64_t change, size_t used, size_t reserved,
                             uint16_t device);

static _Atomic(allocate_function *) real_allocate;
static _Atomic(report_function *) real_report;

static void report(void *address, int64_t change, size_t used, size_t reserved, uint16_t device)
{
    host_send_block(change > 0 ? HOST_TAKE_BLOCK : HOST_RETURN_BLOCK, address,
                    change > 0 ? (uint64_t)change : 0);
    real_report(address, change, used, reserved, device);
}

static void **allocate(void **result, void *allocator, size_t size)
{
    real_allocate(result, allocator, size);
    if (*result)
        host_send_block(HOST_SIZE_BLOCK, *result, size);
    return result;
}

/* The page stays writable, since it may hold other data that must be. */
static bool redirect(uintptr_t *slot, uintptr_t function)
{
    uintptr_t page = (uintptr_t)getpagesize();
    if (mprotect((void *)((uintptr_t)slot & -page), page, PROT_READ | PROT_WRITE) != 0)
        return false;
    atomic_store((_Atomic uintptr_t *)slot, function);
    return true;
}

/* The word through which the library calls the function, or NULL. */
static uintptr_t *find_import(const struct link_map *library, const char *name)
{
    uintptr_t tags[DT_NUM] = {0};
    for (const Elf64_Dyn *entry = library->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag < DT_NUM)
            tags[entry->d_tag] = entry->d_un.d_ptr;
    }
    const Elf64_Rela *calls = (const Elf64_Rela *)tags[DT_JMPREL];
    const Elf64_Sym *symbols = (const Elf64_Sym *)tags[DT_SYMTAB];
    for (size_t i = 0; i < tags[DT_PLTRELSZ] / sizeof *calls; i++) {
        if (strcmp((const char *)tags[DT_STRTAB] + symbols[ELF64_R_SYM(calls[i].r_info)].st_name,
                   name) == 0)
            return (uintptr_t *)(library->l_addr + calls[i].r_offset);
    }
    return NULL;
}

/* PyTorch's other allocators ask the driver for each tensor. */
static bool follow(void *library)
{
    uintptr_t **const *allocator = dlsym(library, ALLOCATOR);
    if (!allocator || !*allocator)
        return false;
    uintptr_t *methods = **allocator;
    const char *type = ((const struct type_info *)methods[TYPE_SLOT])->name;
    if (!strstr(type, "NativeCachingAllocator"))
        return strstr(type, "CudaMallocAsyncAllocator");

    struct link_map *map = NULL;
    uintptr_t *import =
        dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) == 0 ? find_import(map, REPORT) : NULL;
    real_report = (report_function *)(uintptr_t)dlsym(library, REPORT);
    real_allocate = (allocate_function *)methods[ALLOCATE_SLOT];
    return import && real_report && redirect(import, (uintptr_t)report) &&
           redirect(&methods[ALLOCATE_SLOT], (uintptr_t)allocate);
}

void pytorch_pool_follow(void)
{
    static atomic_bool is_found;
    if (is_found || !(session_config()->host_events & HOST_BLOCK_EVENTS))
        return;
    void *library = dlopen("libc10_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
    if (library && !atomic_exchange(&is_found, true) && !follow(library))
        log_unchecked("the bounds of tensors, since PyTorch's allocator is not understood; only "
                      "the driver's are known");
    dlerror(); /* a failed look-up is not the program's */
}
