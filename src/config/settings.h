/* The table of settings. The environment, `cutracer trace`, the log's opening lines and
 * docs/reference/settings.md all derive from it. */
#pragma once

#include "base/environment.h"
#include "base/span.h"
#include "config/config.h"

enum setting_type {
    SETTING_TEXT,     /* const char * */
    SETTING_PATH,     /* the same; `cutracer trace` makes it absolute */
    SETTING_NUMBER,   /* an integer of any size, from `min` to `max` */
    SETTING_MASK,     /* uint32_t, from a C literal */
    SETTING_FRACTION, /* double, from 0 to 1 */
    SETTING_SWITCH,   /* bool, from a number; its flag takes no value, and has a --no- form */
    SETTING_CHOICE,   /* the position of one of `names` */
    SETTING_SET,      /* a bit for each of `names` in a list */
    SETTING_RANGE,    /* struct range */
    SETTING_COMBINED, /* has no field: config.c reads it together with others */
};

struct setting {
    const char *variable;
    const char *old_variable; /* deprecated, and read only if `variable` is unset */
    const char *fallback;     /* the default, as a user would write it; NULL for zeros */
    const char *help;         /* a phrase */
    const char *details;      /* sentences for the manual, or NULL */

    const char *flag; /* of `cutracer trace`, without the dashes */
    const char *alias;
    char letter;
    const char *value; /* what help calls the value */

    enum setting_type type;
    size_t offset; /* of the field in struct config */
    size_t size;
    bool is_lenient; /* a bad value gives a warning and the default, and is not fatal */
    int64_t min;     /* of a number */
    int64_t max;
    const char *const *names;
    unsigned numbered_names; /* so many of the first also go by their positions */
};

/* Ends with an entry of zeros. */
extern const struct setting settings[];

const struct setting *setting_find(const char *variable);

/* Sets the field from `text`. After a failure a set holds the good names of the list, and any
   other field is unchanged. Text is not copied. */
bool setting_parse(const struct setting *setting, const char *text, struct config *config,
                   struct error *err);

/* Appends the names that the setting takes, with `quote` around each. */
void setting_list_names(const struct setting *setting, const char *quote, struct buffer *out);

/* "N", "A-B" or "A-". */
bool range_parse(struct span text, struct range *result, struct error *err);

/* Whatever the case, and with hyphens or underscores. */
bool names_match(const char *name, struct span typed);

/* The position of the match for `name` among `names`; or -1. */
int names_find(const char *const *names, struct span name);
