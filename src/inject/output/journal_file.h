/* The space in this process's journal. The file is never mapped, since a store to a mapping ends
 * the program if the file was cut or the disk is full. One thread at a time may call these. */
#pragma once

#include "base/buffer.h"
#include "inject/output/journal_layout.h"

#include <sys/queue.h>

/* Each part but the last is a multiple of JOURNAL_ALIGNMENT in size. */
struct message {
    enum message_kind kind;
    uint64_t key;
    struct span parts[3];
};

/* Messages that are outdated together. They are kept in memory, and reach the file with the first
   frame after they are queued. Start from zeros. */
struct journal_chain {
    struct buffer messages;
    size_t written; /* of their bytes */
    bool is_queued; /* now or earlier */
    LIST_ENTRY(journal_chain) link;
};

bool journal_file_create(const char *path, struct error *err);

/* Leaves the file as it is. Nothing more is stored. */
void journal_file_close(void);

/* False if it is closed, or was cut, or a frame was not written, so that it must not be finished.
 */
bool journal_file_is_sound(void);

/* For a message that stays. It costs system calls, but no memory. False if there is no room. */
bool journal_file_append(const struct message *message);

/* False if there is no room. Events leave some to the messages that say which files are open. */
bool journal_chain_add(struct journal_chain *chain, const struct message *message);
void journal_chain_queue(struct journal_chain *chain);

/* Also queues the chain. If this fails, the chain stays as it was. */
bool journal_chain_replace(struct journal_chain *chain, const struct message *message);

/* What the file has of the chain stays there until a new run of frames begins. */
void journal_chain_clear(struct journal_chain *chain);

bool journal_file_has_queue(void);

/* Writes the queued chains as a frame, with one system call. */
void journal_file_write_frame(uint64_t next_launch, bool begins_run);
