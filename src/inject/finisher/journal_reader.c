#include "inject/finisher/journal_reader.h"

#include "base/file.h"
#include "base/util.h"

#include <inttypes.h>

ARRAY_TYPE(room_list, struct span);

/* Takes the message at the start of `rest`. */
static const struct message_header *take_message(struct span *rest, struct error *err)
{
    const struct message_header *message = (const void *)rest->text;
    if (rest->size < sizeof *message ||
        round_up(message->size, JOURNAL_ALIGNMENT) > rest->size - sizeof *message) {
        error_set(err, "a message ends early");
        return NULL;
    }
    struct span summed =
        message->kind == MESSAGE_ROOM ? (struct span){0} : message_content(message);
    if (journal_checksum(journal_sum((struct journal_sums){0}, summed), message) !=
        message->checksum) {
        error_set(err, "message %" PRIu64 " has a wrong checksum", message->serial);
        return NULL;
    }
    const char *end = (const char *)(message + 1) + round_up(message->size, JOURNAL_ALIGNMENT);
    *rest = span_between(end, span_end(*rest));
    return message;
}

/* `rooms` is NULL within a frame. */
static bool add_messages(struct stored_journal *journal, struct span rest, struct room_list *rooms,
                         struct error *err)
{
    while (rest.size > 0) {
        const struct message_header *message = take_message(&rest, err);
        if (!message)
            return false;
        if (!(rooms && message->kind == MESSAGE_ROOM ? array_push(rooms, message_content(message))
                                                     : array_push(&journal->messages, message)))
            return fail_memory(err);
    }
    return true;
}

struct frame {
    uint64_t number; /* 0 if there is none */
    const struct frame_message *content;
    struct span messages; /* unchecked */
};

static struct frame frame_at(struct span rest)
{
    struct error unused;
    const struct message_header *header = (const void *)rest.text;
    const struct frame_message *content = (const void *)(header + 1);
    if (rest.size < sizeof *header || header->kind != MESSAGE_FRAME ||
        header->size != sizeof *content || !take_message(&rest, &unused) ||
        content->size > rest.size || content->size % JOURNAL_ALIGNMENT != 0)
        return (struct frame){0};
    return (struct frame){header->key, content, {rest.text, content->size}};
}

static bool is_whole(struct frame frame)
{
    struct journal_sums sums = journal_sum((struct journal_sums){0}, frame.messages);
    return frame.number > 0 && memcmp(&sums, &frame.content->sums, sizeof sums) == 0;
}

/* Every place is tried, so that damage to one frame does not pass for the end. */
static struct frame newest_frame(const struct room_list *rooms, uint64_t below)
{
    struct frame newest = {0};
    for (size_t i = 0; i < rooms->count; i++) {
        struct span room = rooms->items[i];
        for (size_t at = 0; at < room.size; at += JOURNAL_ALIGNMENT) {
            struct frame frame = frame_at((struct span){room.text + at, room.size - at});
            if (frame.number > newest.number && frame.number < below)
                newest = frame;
        }
    }
    return newest;
}

/* A kill can cut the last frame short. The call that wrote it had then not returned. */
static bool add_last_run(struct stored_journal *journal, const struct room_list *rooms,
                         struct error *err)
{
    struct frame last = newest_frame(rooms, UINT64_MAX);
    uint64_t count = last.number;
    if (count > 0 && !is_whole(last))
        last = newest_frame(rooms, count--);
    if (count == 0)
        return true;
    struct span file = span_of_buffer(&journal->file);
    if (last.number != count || last.content->run_offset > file.size ||
        last.content->run_offset % JOURNAL_ALIGNMENT != 0)
        return fail(err, "frame %" PRIu64 " is broken", count);

    journal->next_launch = last.content->next_launch;
    const char *at = file.text + last.content->run_offset;
    for (struct frame frame = {0}; frame.content != last.content; at = span_end(frame.messages)) {
        uint64_t before = frame.number;
        frame = frame_at(span_between(at, span_end(file)));
        if (!is_whole(frame) || (before > 0 && frame.number != before + 1))
            return fail(err, "the frame at byte %td is broken", at - file.text);
        if (!add_messages(journal, frame.messages, NULL, err))
            return false;
    }
    return true;
}

static int in_order_of_serial(const void *left, const void *right)
{
    return compare_u64((*(const struct message_header *const *)left)->serial,
                       (*(const struct message_header *const *)right)->serial);
}

bool journal_read(const char *path, struct stored_journal *journal, struct error *err)
{
    const struct buffer *file = &journal->file;
    if (!file_read(path, JOURNAL_MAX_BYTES, &journal->file, err))
        return false;
    const struct journal_header *header = (const void *)file->data;
    if (file->size < sizeof *header ||
        memcmp(header->magic, JOURNAL_MAGIC, sizeof header->magic) != 0)
        return fail(err, "it does not start as a journal does");
    if (header->version != JOURNAL_VERSION)
        return fail(err, "it has version %u, and this release reads version %d", header->version,
                    JOURNAL_VERSION);
    if (header->length < sizeof *header || header->length > file->size)
        return fail(err, "it is cut off: it has %zu of %" PRIu64 " bytes", file->size,
                    header->length);

    struct room_list rooms = {0};
    journal->next_launch = NO_LAUNCH;
    struct span appended = span_between((const char *)(header + 1), file->data + header->length);
    bool ok = add_messages(journal, appended, &rooms, err) && add_last_run(journal, &rooms, err);
    array_free(&rooms);
    array_sort(&journal->messages, in_order_of_serial);
    return ok || fail_at(err, "it is damaged");
}
