#pragma once

#include "arrow/column.h"

/* Adds a tidy JSON value; one that is absent or `null` makes a null. Unless it is a string, it must
   be padded as scan.h has it. False, with the column no longer fit to export, if the value is not
   of its type. */
bool column_add_json(struct column *column, struct span value);
