/* The checks of `cutracer check`, and the analyses that do them. */
#pragma once

#include <stdint.h>

enum run_check {
    RUN_CHECK_NAN,
    RUN_CHECK_RACE,
    RUN_CHECK_HANG,
    RUN_CHECK_FAULT,
    RUN_CHECK_MEMORY,
    RUN_CHECKS,
};

/* Ends with NULL. */
extern const char *const run_check_names[];

/* The checks that need no deep twin. */
#define LIGHT_CHECKS (BIT(RUN_CHECK_NAN) | BIT(RUN_CHECK_MEMORY))

/* BIT(enum mode) of a light twin, or 0 if it has nothing to test; see config_has_light_twins. */
uint32_t run_check_light_tests(uint32_t checks);

/* The same, but never 0, since a twin needs a mode to tell when its launch begins and ends. */
uint32_t run_check_light_modes(uint32_t checks);

/* From BIT(enum run_check) to BIT(enum analysis_kind). */
uint32_t run_check_analyses(uint32_t checks);
