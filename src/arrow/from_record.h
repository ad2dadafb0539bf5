/* Copies the fields of a native trace's records into columns, without spelling them as JSON. */
#pragma once

#include "arrow/column.h"
#include "trace/record.h"

/* Where a field lies in the records whose type has it. */
struct record_field {
    const char *name;
    size_t offset; /* of a plain number, which is as wide as its column */
    void (*add)(struct column *column, const struct record *record); /* for anything else */
};

/* NULL for a field that only the record's JSON has. */
const struct record_field *record_field_find(struct span name);

static inline void column_add_field(struct column *column, const struct record_field *field,
                                    const struct record *record)
{
    if (field->add) {
        field->add(column, record);
        return;
    }
    const void *number = (const char *)record + field->offset;
    column_add_number(column, column->width == sizeof(uint32_t)   ? *(const uint32_t *)number
                              : column->width == sizeof(uint64_t) ? *(const uint64_t *)number
                                                                  : *(const uint8_t *)number);
}
