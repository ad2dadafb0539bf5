/* Checks a line's fields, their types and their lengths. */
#pragma once

#include "base/json/value.h"
#include "base/messages.h"

/* Safe on any thread. */
bool schema_accepts(struct fields fields);

/* Adds what is wrong with the line, but no more than `most` messages. */
void schema_explain(struct fields fields, uint64_t line_number, size_t most,
                    struct messages *errors);
