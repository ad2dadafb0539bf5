/* Hands columns over through the C data interface. */
#pragma once

#include "arrow/abi.h"
#include "arrow/column.h"

/* Gives the rows to `array`, and leaves the column empty. After a failure, `array` is released. */
bool column_export(struct column *column, struct ArrowArray *array);
bool column_export_type(const struct column *column, struct ArrowSchema *schema);
