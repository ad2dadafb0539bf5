/* Reads a program, its memory image and its settings from a file. See docs/reference/vliw.md. */
#pragma once

#include "vliw/machine.h"
#include "vliw/variables.h"

enum {
    VLIW_FILE_LIMIT = 256 << 20, /* bytes */
    VLIW_MAX_BUNDLES = 1 << 24,
    VLIW_MAX_MEMORY = 1 << 26, /* words */
};

/* A machine that is ready to run. It points at `program`, so the whole must not move. */
struct vliw_setup {
    struct vliw_program program;
    struct vliw_machine machine;
    struct vliw_variables variables;
};

/* Whether or not these succeed, the setup is to be freed. */
bool vliw_setup_load(struct vliw_setup *setup, const char *path, struct error *err);
bool vliw_setup_parse(struct vliw_setup *setup, const char *text, size_t size, struct error *err);

void vliw_setup_free(struct vliw_setup *setup);
