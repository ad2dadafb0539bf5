/* A program without Python. Each argument is a number of calls to descend before a launch. */
#include "driver.h"

#include <stdlib.h>

#define KEPT_IN_STACK __attribute__((noinline, visibility("default")))

/* Named as a C++ compiler would name `app::descend(long)`. */
KEPT_IN_STACK void descend(long depth) __asm__("_ZN3app7descendEl");

static volatile int returns; /* counted so that no call becomes a jump */

void descend(long depth)
{
    if (depth > 1)
        descend(depth - 1);
    else
        driver_launch(0, false);
    returns++;
}

int main(int argc, char **argv)
{
    driver_start();
    for (int i = 1; i < argc; i++)
        descend(strtol(argv[i], NULL, 10));
    return 0;
}
