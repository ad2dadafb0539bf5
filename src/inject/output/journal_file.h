/* The space in this process's journal. Wherever the process is killed, the file holds whole
 * messages only. One thread at a time may call these. */
#pragma once

#include "base/error.h"
#include "inject/output/journal_layout.h"

/* Each part but the last is a multiple of JOURNAL_ALIGNMENT in size. */
struct message {
    enum message_kind kind;
    uint64_t key;
    struct span parts[3];
};

/* Start from zeros. */
struct journal_chain {
    uint32_t first;
    uint32_t last;
    uint32_t length;
};

bool journal_file_create(const char *path, struct error *err);

/* Leaves the file as it is. Nothing more is stored. */
void journal_file_close(void);

/* False if it is closed, or if a write to its cells has failed, so that it must not be finished. */
bool journal_file_is_sound(void);

/* For a message that stays. It costs system calls, but no memory. False if there is no room. */
bool journal_file_append(const struct message *message);

/* Where the file is mapped, it costs a copy in memory unless the file must grow. False if there is
   no room, or if all chains together would pass `limit` bytes. */
bool journal_chain_add(struct journal_chain *chain, const struct message *message, size_t limit);

/* If this fails, the chain stays as it was. */
bool journal_chain_replace(struct journal_chain *chain, const struct message *message);
void journal_chain_clear(struct journal_chain *chain);
