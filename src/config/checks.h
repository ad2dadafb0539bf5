/* The checks of `cutracer check`, and the analyses that do them. */
#pragma once

#include <stdint.h>

enum run_check {
    RUN_CHECK_NAN,
    RUN_CHECK_RACE,
    RUN_CHECK_HANG,
    RUN_CHECK_FAULT,
    RUN_CHECKS,
};

/* Ends with NULL. */
extern const char *const run_check_names[];

/* BIT(enum mode) of a light twin; see config_has_light_twins. */
uint32_t run_check_light_modes(void);

/* From BIT(enum run_check) to BIT(enum analysis_kind). */
uint32_t run_check_analyses(uint32_t checks);
