/* Preloaded, this makes a program run out of memory at a chosen place.
 *
 *   FAIL_FROM=N   the Nth allocation fails, and so does each later one that is as large
 *   otherwise     the number of allocations is printed at exit */
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): glibc's own names for its allocator */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
/* NOLINTEND(bugprone-reserved-identifier) */

static atomic_long allocations;
static _Atomic size_t too_large = SIZE_MAX;

static bool is_refused(size_t size)
{
    const char *from = getenv("FAIL_FROM");
    if (++allocations == (from ? strtol(from, NULL, 10) : 0))
        too_large = size;
    if (size >= too_large)
        errno = ENOMEM;
    return size >= too_large;
}

void *malloc(size_t size)
{
    return is_refused(size) ? NULL : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    return is_refused(nmemb * size) ? NULL : __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    return is_refused(size) ? NULL : __libc_realloc(ptr, size);
}

__attribute__((destructor)) static void report(void)
{
    if (!getenv("FAIL_FROM"))
        dprintf(2, "%ld\n", allocations);
}
