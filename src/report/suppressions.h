/* A suppression file. See "Suppressing findings" in docs/reference/reports.md. */
#pragma once

#include "base/array.h"
#include "base/span.h"

enum rule_field {
    RULE_KIND,
    RULE_KERNEL,
    RULE_FILE,
    RULE_FINGERPRINT,
    RULE_FIELDS,
};

struct suppression {
    char *patterns[RULE_FIELDS]; /* NULL for any */
    size_t line;
    bool was_used;
};

/* Start from zeros. */
struct suppressions {
    const char *path;
    ARRAY(struct suppression) rules;
};

/* What rules are matched against: for each field, the texts that it may name, each ending with a
   NUL. A kernel has several names, and a finding several files, each with and without ":line". */
struct rule_subject {
    struct buffer texts[RULE_FIELDS];
};

/* Free them even if this fails. */
bool suppressions_read(struct suppressions *suppressions, const char *path, struct error *err);

/* The line of the first rule that matches, or 0. Marks all that do as used. */
size_t suppressions_match(struct suppressions *suppressions, const struct rule_subject *subject);
void suppressions_free(struct suppressions *suppressions);
