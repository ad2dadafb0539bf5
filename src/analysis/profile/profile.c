#include "analysis/profile/profile.h"

#include "base/json/writer.h"

#include <inttypes.h>

static void put_row(struct buffer *json, const struct profile_row *row)
{
    json_open_object(json, NULL);
    json_put_unsigned(json, "opcode_id", row->opcode_id);
    json_put_unsigned(json, "block", row->block);
    json_put_unsigned(json, "warps", row->warps);
    json_put_unsigned(json, "threads", row->threads);
    json_put_string(json, "sass", row->sass);
    if (row->file) {
        json_put_string(json, "file", row->file);
        json_put_unsigned(json, "line", row->line);
    }
    json_close_object(json);
}

/* One instruction to a line, which is half the size of an indented document. */
void profile_write(const struct profile *profile, uint64_t checksum, struct buffer *json)
{
    json_open_object(json, NULL);
    json_put_string(json, "type", "instr_profile");
    json_put_unsigned(json, "version", PROFILE_VERSION);
    json_put_string(json, "mangled_name", profile->mangled_name);
    json_put_string(json, "unmangled_name", profile->unmangled_name);
    json_put_format(json, "kernel_checksum", "%" PRIx64, checksum);
    json_put_unsigned(json, "launches", profile->launches);
    json_put_string(json, "incomplete", profile->incomplete);
    json_open_array(json, "instructions");
    for (size_t i = 0; i < profile->row_count; i++) {
        buffer_puts(json, i == 0 ? "\n" : ",\n");
        put_row(json, &profile->rows[i]);
    }
    json_close_array(json);
    json_close_line(json);
}
