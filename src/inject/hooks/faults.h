#pragma once

#include "driver/driver.h"

/* "a kernel faulted with ...", or NULL if the result is no fault. */
const char *fault_reason(CUresult result);
