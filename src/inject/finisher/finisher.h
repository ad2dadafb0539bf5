/* The process that completes a traced process's files, however that one ends. */
#pragma once

/* The library's entry point when it is run as a program. */
_Noreturn void finisher_main(void);
