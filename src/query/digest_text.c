#include "query/digest.h"

#include "query/listing.h"

#include <ctype.h>

enum {
    MAX_COLUMNS = 8,
};

static struct fields split_row(struct span object, struct field fields[MAX_COLUMNS])
{
    size_t count = 0;
    struct span rest = value_inside(object);
    while (count < MAX_COLUMNS && value_next_field(&rest, &fields[count]))
        count++;
    return (struct fields){fields, count};
}

/* `rows` is objects with commas between them. */
static bool append_table(struct span rows, struct buffer *out, struct error *err)
{
    struct listing listing;
    struct field fields[MAX_COLUMNS];
    struct span row;
    bool ok = listing_init(&listing, &(struct listing_style){.is_report = true}, err);
    for (struct span rest = rows; ok && value_next_item(&rest, &row);)
        ok = listing_measure(&listing, split_row(row, fields), err);
    for (struct span rest = rows; ok && value_next_item(&rest, &row);)
        listing_append_row(&listing, split_row(row, fields), out);
    listing_append_end(&listing, out);
    listing_free(&listing);
    return ok;
}

/* "instruction_mix" becomes "Instruction mix". */
static void append_title(struct span key, struct buffer *out)
{
    buffer_putc(out, (char)toupper((unsigned char)key.text[0]));
    for (size_t i = 1; i < key.size; i++)
        buffer_putc(out, key.text[i] == '_' ? ' ' : key.text[i]);
    buffer_putc(out, '\n');
}

bool digest_append_text(const struct buffer *json, struct buffer *out, struct error *err)
{
    struct field section;
    for (struct span rest = value_inside(span_of_buffer(json));
         value_next_field(&rest, &section);) {
        buffer_puts(out, out->size > 0 ? "\n" : "");
        append_title(section.name, out);
        bool is_list = value_opens_with(section.value, '[');
        if (!append_table(is_list ? value_inside(section.value) : section.value, out, err))
            return false;
    }
    return true;
}
