#pragma once

#include "driver/driver.h"
#include "trace/stop.h"

/* Zeros unless the result tells of a kernel's fault. */
struct stop stop_from_result(CUresult result);
