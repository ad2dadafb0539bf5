/* Keeps text from files from acting on a terminal, whichever command prints it. */
#pragma once

#include <stdbool.h>

/* From now on stdout and stderr spell out control characters, but for line breaks and tabs. Pipes
   too lead to terminals. False if memory runs out. */
bool stdio_guard_start(void);

/* Lifts that for stdout: for data that no terminal is to show, or text that is already plain. */
void stdio_guard_lift(void);
