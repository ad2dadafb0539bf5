/* What can be a column: a field that the schema gives some type of row, or a *label*, which all
   the rows of a file share. */
#pragma once

#include "arrow/column.h"

struct column_source {
    bool is_label;
    uint32_t modes; /* BIT(enum mode) of each type of record that has the field */
};

/* Free the column even if this fails. */
bool catalogue_init_column(struct column *column, const char *name, struct column_source *source,
                           struct error *err);

/* Appends {"labels":[names],"types":{type:[names]}}. */
void catalogue_append_json(struct buffer *json);
