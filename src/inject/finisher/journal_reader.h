/* Reads the messages of a journal, which may be damaged or crafted. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "inject/output/journal_layout.h"

/* Start from zeros. */
struct stored_journal {
    /* In the order of their serials, each with its content behind it, and its checksum right. */
    ARRAY(const struct message_header *) messages;
    struct buffer file;
    uint64_t next_launch; /* as in its last frame */
};

bool journal_read(const char *path, struct stored_journal *journal, struct error *err);

static inline struct span message_content(const struct message_header *message)
{
    return (struct span){(const char *)(message + 1), message->size};
}
