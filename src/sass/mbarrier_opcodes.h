/* The forms of SYNCS that act on an mbarrier, by their SASS_OPCODE field on sm_90. */
#pragma once

enum {
    OPCODE_MBARRIER_TEST = 0x5a7,
    OPCODE_MBARRIER_ARRIVE = 0x9a7,
    OPCODE_MBARRIER_UPDATE = 0x5b2, /* the uniform form, whose exchange initialises one */
};
