/* What a query has kept, and how that is printed. */
#pragma once

#include "query/query.h"
#include "query/spool.h"
#include "query/warp_summary.h"

struct group {
    uint64_t count;         /* of records that matched, kept or not */
    struct extents extents; /* of the first records */
    ARRAY(char *) ring;     /* a line for each of the last records */
};

struct selection {
    const struct query *query;
    FILE *out;
    struct buffer text; /* on its way out */

    /* Without groups, and where the layout allows, records are printed as they come. */
    bool is_streaming;
    struct listing stream;

    struct dictionary groups; /* by the key's JSON. A struct group, or for counts a uint64_t */
    struct spool spool;
    struct buffer lines;
    uint64_t record_count;
};

/* Free the selection even if this fails. */
bool selection_init(struct selection *selection, const struct query *query, FILE *out,
                    struct error *err);
void selection_free(struct selection *selection);

/* Counts a match. If its record is wanted, sets `*group`, to be passed to selection_keep. */
bool selection_count(struct selection *selection, struct span key, struct group **group,
                     struct error *err);
bool selection_keep(struct selection *selection, struct group *group, struct fields record,
                    struct error *err);

/* A group's records are kept in parts of whole lines. Loading one replaces `selection->lines`. */
size_t selection_part_count(const struct group *group);
bool selection_load_part(struct selection *selection, const struct group *group, size_t part,
                         struct error *err);

/* For a selection that is streaming. */
bool selection_print_record(struct selection *selection, struct fields record, struct error *err);

/* Prints all that has not been printed. `summary` may be NULL. */
bool selection_print(struct selection *selection, const struct warp_summary *summary,
                     struct error *err);
