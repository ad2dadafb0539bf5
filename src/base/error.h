/* Errors travel up as text that names the place and the cause; only `main` exits. */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

struct error {
    char message[1024];
};

void error_set(struct error *err, const char *format, ...) PRINTF_LIKE(2);

/* Puts "<place>: " ahead of the message that `err` already holds. */
void error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2);

/* For `return fail(err, ...)`. Macros, so that static analysis sees the false. */
#define fail(err, ...) (error_set(err, __VA_ARGS__), false)
#define fail_at(err, ...) (error_prefix(err, __VA_ARGS__), false)
#define fail_memory(err) fail(err, "out of memory")
