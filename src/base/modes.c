#include "base/modes.h"

#include <stddef.h>

#define MODE_AS_NAME(mode, name, payload, probe) name,
#define MODE_AS_PAYLOAD(mode, name, payload, probe) payload,

const enum payload mode_payloads[] = {MODES(MODE_AS_PAYLOAD)};
const char *const mode_names[] = {MODES(MODE_AS_NAME) NULL};
const char *const category_names[] = {CATEGORIES(AS_NAME) NULL};
const char *const trace_format_names[] = {TRACE_FORMATS(AS_NAME) NULL};
