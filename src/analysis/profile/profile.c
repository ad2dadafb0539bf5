#include "analysis/profile/profile.h"

#include "base/json/value.h"

#include <inttypes.h>

static void append_text(struct buffer *json, const char *key, const char *text)
{
    buffer_printf(json, "\"%s\": ", key);
    if (text)
        value_append_string(span_of(text), json);
    else
        buffer_puts(json, "null");
}

static void append_row(struct buffer *json, const struct profile_row *row)
{
    buffer_printf(json,
                  "    {\"opcode_id\": %u, \"block\": %u, \"warps\": %" PRIu64
                  ", \"threads\": %" PRIu64 ", ",
                  row->opcode_id, row->block, row->warps, row->threads);
    append_text(json, "sass", row->sass);
    if (row->file) {
        buffer_puts(json, ", ");
        append_text(json, "file", row->file);
        buffer_printf(json, ", \"line\": %u", row->line);
    }
    buffer_putc(json, '}');
}

void profile_write(const struct profile *profile, uint64_t checksum, struct buffer *json)
{
    buffer_printf(json, "{\n  \"type\": \"instr_profile\",\n  \"version\": %d,\n  ",
                  PROFILE_VERSION);
    append_text(json, "mangled_name", profile->mangled_name);
    buffer_puts(json, ",\n  ");
    append_text(json, "unmangled_name", profile->unmangled_name);
    buffer_printf(json, ",\n  \"kernel_checksum\": \"%" PRIx64 "\",\n", checksum);
    buffer_printf(json, "  \"launches\": %" PRIu64 ",\n  ", profile->launches);
    append_text(json, "incomplete", profile->incomplete);
    buffer_puts(json, ",\n  \"instructions\": [");
    for (size_t i = 0; i < profile->row_count; i++) {
        buffer_puts(json, i == 0 ? "\n" : ",\n");
        append_row(json, &profile->rows[i]);
    }
    buffer_puts(json, "\n  ]\n}\n");
}
