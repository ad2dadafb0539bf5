/* Where a function's code lies on the device.
 *
 * No driver call tells, but the object behind a CUfunction holds it. Which word that is gets
 * measured once, on a function whose address the linker has put in a variable. */
#pragma once

#include "driver/driver.h"

/* A context must be current. 0 if this driver does not keep the address where it can be found. */
CUdeviceptr code_address_of(CUfunction function);
