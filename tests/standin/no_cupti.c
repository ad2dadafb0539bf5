/* Preloaded, this hides every CUPTI, the toolkit's too. */
#include <dlfcn.h>
#include <string.h>

void *dlopen(const char *file, int mode)
{
    void *(*next)(const char *, int);
    *(void **)&next = dlsym(RTLD_NEXT, "dlopen");
    return next(file && strstr(file, "libcupti") ? "/nonexistent/library.so" : file, mode);
}
