/* The columns that were asked for, filled a trace's entry at a time. */
#pragma once

#include "arrow/abi.h"
#include "query/source_fields.h"

struct table;

/* `names` ends with NULL. With `warns`, each field that has no column is reported to it once. */
struct table *table_new(const char *const *names, const struct trace_reader_options *warns,
                        struct error *err);
void table_free(struct table *table);

/* Forgets what it knew of the last trace. */
void table_start_trace(struct table *table);

/* Adds the reader's current entry. After a failure the table can only be freed. */
bool table_add_row(struct table *table, struct trace_reader *reader, struct source_fields *source,
                   struct error *err);

size_t table_row_count(const struct table *table);
bool table_is_full(const struct table *table);

/* Gives the rows away. `labels` is a tidy JSON object. */
bool table_export(struct table *table, struct span labels, struct ArrowArray *batch,
                  struct error *err);
bool table_export_type(const struct table *table, struct ArrowSchema *schema, struct error *err);
