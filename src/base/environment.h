#pragma once

#include "base/span.h"

#include <stdlib.h>

/* The variable's value, or NULL if it is unset or blank. */
static inline const char *setting_getenv(const char *variable)
{
    const char *text = getenv(variable);
    return text && span_trim(span_of(text)).size > 0 ? text : NULL;
}
