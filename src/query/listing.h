/* Lays records out as a table, CSV, JSON or NDJSON. */
#pragma once

#include "base/dictionary.h"
#include "base/json/value.h"

ARRAY_TYPE(column_names, struct span);

enum listing_format {
    LISTING_TABLE,
    LISTING_JSON,
    LISTING_CSV,
    LISTING_NDJSON,
};

struct listing_style {
    enum listing_format format;
    const struct span *columns; /* NULL for every field, in the order first seen */
    size_t column_count;
    bool no_header;
    bool bold_header;
    bool is_report;    /* a table's numbers stand on the right, and its last column is not padded */
    int depth;         /* JSON: of the array, in its document */
    struct span group; /* NDJSON: the value of a last field `_group`, or absent */
};

struct listing {
    struct listing_style style;
    struct dictionary columns;
    uint64_t row_count;
    struct buffer scratch;
    struct buffer row;
};

/* Free the listing even if this fails. */
bool listing_init(struct listing *listing, const struct listing_style *style, struct error *err);
void listing_free(struct listing *listing);

/* Whether all rows must be measured before the first is appended. Otherwise it is enough to measure
   each just before. */
bool listing_needs_all_rows(const struct listing_style *style);

bool listing_measure(struct listing *listing, struct fields row, struct error *err);

/* The first row brings the header. A JSON array ends without a newline. */
void listing_append_row(struct listing *listing, struct fields row, struct buffer *out);
void listing_append_end(struct listing *listing, struct buffer *out);
