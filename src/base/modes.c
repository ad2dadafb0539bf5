#include "base/modes.h"

#include <stddef.h>

const char *const mode_names[] = {MODES(AS_NAME) NULL};
const char *const category_names[] = {CATEGORIES(AS_NAME) NULL};
const char *const trace_format_names[] = {TRACE_FORMATS(AS_NAME) NULL};
