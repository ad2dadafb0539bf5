#include "driver/hook.h"

_Thread_local bool calls_are_own;
