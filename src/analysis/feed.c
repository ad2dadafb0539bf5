#include "analysis/feed.h"

bool feed_open(struct feed *feed, const char *path, const struct trace_reader_options *options,
               struct error *err)
{
    struct trace_reader_options own = options ? *options : (struct trace_reader_options){0};
    own.one_launch = true;
    *feed = (struct feed){.reader = trace_reader_open(path, &own, err)};
    if (!feed->reader)
        return false;
    enum read_result result = trace_reader_next_record(feed->reader, &feed->first, err);
    return result == READ_ENTRY || result == READ_END;
}

void feed_close(struct feed *feed)
{
    trace_reader_close(feed->reader);
}

bool feed_all(const struct feed *feed, const struct analysis *analysis, void *state,
              struct error *err)
{
    const struct record *record = feed->first;
    enum read_result result = record ? READ_ENTRY : READ_END;
    for (; result == READ_ENTRY; result = trace_reader_next_record(feed->reader, &record, err))
        analysis->add(state, record);
    return result == READ_END;
}
