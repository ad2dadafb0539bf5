/* An allocation that fails ends the command; CMakeLists.txt sends them all through here.
 *
 * json-c would otherwise crash, or drop a part of what it reads, and a result that lacks a part
 * could pass for a verdict on the file. */
#include "base/file.h"
#include "base/leftovers.h"
#include "cli/command.h"

#include <errno.h>
#include <locale.h>
#include <unistd.h>

static void *checked(void *block, bool may_be_null)
{
    static const char message[] = "Error: out of memory\n";
    if (block || may_be_null)
        return block;
    leftovers_remove();
    file_write_all(STDERR_FILENO, message, sizeof message - 1);
    _exit(EXIT_ERROR);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size), *__wrap_realloc(void *block, size_t size);
char *__real_strdup(const char *text), *__wrap_strdup(const char *text);
locale_t __real_duplocale(locale_t locale), __wrap_duplocale(locale_t locale);
locale_t __real_newlocale(int mask, const char *name, locale_t base),
    __wrap_newlocale(int mask, const char *name, locale_t base);

void *__wrap_malloc(size_t size)
{
    return checked(__real_malloc(size), false);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return checked(__real_calloc(count, size), false);
}

void *__wrap_realloc(void *block, size_t size)
{
    return checked(__real_realloc(block, size), size == 0);
}

char *__wrap_strdup(const char *text)
{
    return checked(__real_strdup(text), false);
}

locale_t __wrap_duplocale(locale_t locale)
{
    return checked(__real_duplocale(locale), false);
}

locale_t __wrap_newlocale(int mask, const char *name, locale_t base)
{
    locale_t locale = __real_newlocale(mask, name, base);
    return checked(locale, errno != ENOMEM);
}
/* NOLINTEND(bugprone-reserved-identifier) */
