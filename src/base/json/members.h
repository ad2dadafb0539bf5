/* Reads the members of tidy JSON objects. A member that is missing or of another type is empty. */
#pragma once

#include "base/json/value.h"

static inline struct span member_of(struct span object, const char *name)
{
    return value_member(object, span_of(name));
}

static inline bool member_is_text(struct span object, const char *name)
{
    return value_opens_with(member_of(object, name), '"');
}

/* A whole number, or else 0. */
uint64_t member_number(struct span object, const char *name);

/* What value_next_item walks. */
struct span member_items(struct span object, const char *name);

typedef void text_escape(struct span text, struct buffer *out);

/* Appends `pattern`, with each {name} replaced by the text of that member, {/name} by its part
   after the last slash, and {#name} by an "s" unless it is 1. `escape` is for the members' text,
   and may be NULL. */
void members_fill(struct span object, const char *pattern, text_escape *escape, struct buffer *out);
