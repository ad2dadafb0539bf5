/* A profile as tables for people. */
#pragma once

#include "analysis/profile/profile.h"

enum profile_view {
    VIEW_OPCODES,
    VIEW_BLOCKS,
    VIEW_LINES,
    VIEW_LISTING, /* every instruction, in order */
};

uint64_t profile_total_warps(const struct profile *profile);

void profile_append_heading(const struct profile *profile, struct buffer *out);

/* The `top` busiest groups, unless it is the listing. */
void profile_append_view(const struct profile *profile, enum profile_view view, size_t top,
                         struct buffer *out);
