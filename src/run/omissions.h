/* What was asked for and not checked, in any number of folders. */
#pragma once

#include "base/messages.h"
#include "run/unmatched_filters.h"

/* Start from all zeros. */
struct omissions {
    struct dictionary reasons; /* to how often */
    struct unmatched_filters filters;
    uint64_t launches;
    uint64_t without_warps; /* of those, the ones that have none of the chosen warps */
};

void omissions_add(struct omissions *omissions, const char *format, ...) PRINTF_LIKE(2);
void omissions_list(const struct omissions *omissions, struct messages *messages);
void omissions_free(struct omissions *omissions);
