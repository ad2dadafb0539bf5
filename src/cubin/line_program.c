#include "cubin/line_program.h"

#include "base/array.h"
#include "base/dictionary.h"
#include "base/util.h"

enum {
    /* One byte of the table can yield a row, and a few bytes a long path, so rows and paths are
       limited. */
    MAX_ROWS = 1 << 24,
    MAX_FILE_NAME_BYTES = 1 << 26,
};

enum standard_opcode {
    LINE_EXTENDED,
    LINE_COPY,
    LINE_ADVANCE_PC,
    LINE_ADVANCE_LINE,
    LINE_SET_FILE,
    LINE_CONST_ADD_PC = 8,
    LINE_FIXED_ADVANCE_PC,
};

enum extended_opcode {
    LINE_END_SEQUENCE = 1,
    LINE_SET_ADDRESS,
    LINE_INLINED_CALL = 0x90, /* the caller's row, counted from 1 in the sequence; then a name */
    LINE_SET_FUNCTION_NAME,
};

/* Reading past the end yields zeros and sets `is_cut`. */
struct cursor {
    const uint8_t *next;
    const uint8_t *end;
    bool is_cut;
};

struct relocation_entry {
    const struct symbol *symbol;
    uint64_t addend;
    bool has_addend;
};

struct table {
    const struct container *elf;
    const struct section *section;
    const struct section *strings;
    struct dictionary relocations; /* struct relocation_entry, by offset in `section` */
    struct line_rows *result;
};

/* One compilation unit's header, and the state of its program. */
struct unit {
    struct table *table;
    uint8_t instruction_length;
    int8_t line_base;
    uint8_t line_range;
    uint8_t opcode_base;
    const uint8_t *argument_counts;
    ARRAY(uint32_t) files; /* as in a row */
    bool is_first;
    uint64_t strings_offset;

    struct line_row row;
    size_t first_row; /* of the sequence */
};

static struct cursor take_part(struct cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor->next;
    cursor->is_cut |= size > (uint64_t)(cursor->end - start);
    cursor->next = cursor->is_cut ? cursor->end : start + size;
    return (struct cursor){start, cursor->next, cursor->is_cut};
}

static uint64_t take_fixed(struct cursor *cursor, size_t size)
{
    struct cursor part = take_part(cursor, size);
    uint64_t value = 0;
    if (!part.is_cut)
        memcpy(&value, part.next, min_u64(size, sizeof value));
    return value;
}

static uint64_t take_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = take_fixed(cursor, 1);
        value |= (byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed && (byte & 0x40) ? value | ~UINT64_C(0x3f) << shift : value;
    }
    cursor->is_cut = true;
    return 0;
}

static uint64_t take_number(struct cursor *cursor)
{
    return take_leb128(cursor, false);
}

static const char *take_string(struct cursor *cursor)
{
    const char *text = (const char *)cursor->next;
    take_part(cursor, strnlen(text, (size_t)(cursor->end - cursor->next)) + 1);
    return cursor->is_cut ? "" : text;
}

/* Reads an offset. If a relocation names the section that it lies in, that goes to `target`. */
static uint64_t take_address(const struct table *table, struct cursor *cursor, size_t size,
                             const struct section **target)
{
    uint64_t offset = (uint64_t)(cursor->next - table->section->bytes);
    const struct relocation_entry *relocation =
        dictionary_find(&table->relocations, KEY_OF(offset));
    uint64_t stored = take_fixed(cursor, size);
    *target = relocation ? relocation->symbol->section : NULL;
    if (!relocation)
        return stored;
    return relocation->symbol->entry.st_value +
           (relocation->has_addend ? relocation->addend : stored);
}

static const char *take_function_name(const struct unit *unit, struct cursor *cursor)
{
    const struct section *strings = unit->table->strings;
    uint64_t offset = unit->strings_offset + take_number(cursor);

    /* nvlink joins the units' strings, but leaves every unit's offset at 0. */
    bool is_known = unit->is_first || unit->strings_offset > 0;
    return is_known && strings && offset < strings->file_size
               ? (const char *)strings->bytes + offset
               : "";
}

static bool add_file(struct unit *unit, const char *folder, const char *name, struct error *err)
{
    struct buffer *names = &unit->table->result->file_names;
    if (names->size > MAX_FILE_NAME_BYTES)
        return fail(err, "its file names take more than %d bytes", MAX_FILE_NAME_BYTES);
    uint32_t offset = (uint32_t)names->size;
    array_push(&unit->files, offset);
    if (folder && name[0] != '/')
        buffer_printf(names, "%s/", folder);
    buffer_append(names, name, strlen(name) + 1);
    return unit->files.failed || names->failed ? fail_memory(err) : true;
}

static bool read_files(struct unit *unit, struct cursor *header, struct error *err)
{
    ARRAY(const char *) folders = {0};
    for (const char *folder; *(folder = take_string(header));)
        array_push(&folders, folder);

    bool ok = !folders.failed || fail_memory(err);
    for (const char *name; ok && *(name = take_string(header));) {
        uint64_t index = take_number(header) - 1;
        take_number(header); /* the file's time */
        take_number(header); /* and its size */
        bool has_folder = index < folders.count;
        ok = add_file(unit, has_folder ? folders.items[index] : NULL, name, err);
    }
    array_free(&folders);
    return ok;
}

static bool read_header(struct unit *unit, struct cursor *bytes, struct error *err)
{
    unsigned version = (unsigned)take_fixed(bytes, 2);
    if (version < 2 || version > 4)
        return fail(err, "DWARF version %u is not supported", version);
    struct cursor header = take_part(bytes, take_fixed(bytes, 4));
    unit->instruction_length = (uint8_t)take_fixed(&header, 1);
    take_part(&header, version < 4 ? 1 : 2); /* about statements and VLIW bundles */
    unit->line_base = (int8_t)take_fixed(&header, 1);
    unit->line_range = (uint8_t)take_fixed(&header, 1);
    unit->opcode_base = (uint8_t)take_fixed(&header, 1);
    if (unit->line_range == 0 || unit->opcode_base == 0)
        return fail(err, "its header is damaged");
    unit->argument_counts = take_part(&header, unit->opcode_base - 1U).next;
    if (!read_files(unit, &header, err))
        return false;

    /* NVIDIA ends the header with where the unit's names start in .debug_str. */
    const struct section *strings;
    if (header.end - header.next >= 4)
        unit->strings_offset = take_address(unit->table, &header, 4, &strings);
    return header.is_cut ? fail(err, "its header is cut off") : true;
}

static size_t row_count(const struct unit *unit)
{
    return unit->table->result->rows.count;
}

static void add_row(struct unit *unit)
{
    array_push(&unit->table->result->rows, unit->row);
}

static void set_file(struct unit *unit, uint64_t number)
{
    const uint32_t *files = unit->files.items;
    unit->row.file = number - 1 < unit->files.count ? files[number - 1] : LINE_NONE;
}

static void start_sequence(struct unit *unit)
{
    unit->row = (struct line_row){.line = 1, .caller = LINE_NONE};
    unit->first_row = row_count(unit);
    set_file(unit, 1);
}

static void set_inlined_call(struct unit *unit, struct cursor *arguments)
{
    uint64_t caller = take_number(arguments) - 1;
    const char *function = take_function_name(unit, arguments);
    bool is_inlined = caller < row_count(unit) - unit->first_row;
    unit->row.caller = is_inlined ? (uint32_t)(unit->first_row + caller) : LINE_NONE;
    unit->row.function = is_inlined ? function : NULL;
}

static void run_extended(struct unit *unit, struct cursor *program)
{
    struct cursor arguments = take_part(program, take_number(program));
    switch (take_fixed(&arguments, 1)) {
    case LINE_END_SEQUENCE:
        unit->row.ends_sequence = true;
        add_row(unit);
        start_sequence(unit);
        break;
    case LINE_SET_ADDRESS:
        unit->row.address = take_address(unit->table, &arguments,
                                         (size_t)(arguments.end - arguments.next), &unit->row.code);
        break;
    case LINE_INLINED_CALL:
        set_inlined_call(unit, &arguments);
        break;
    case LINE_SET_FUNCTION_NAME:
        unit->row.function = take_function_name(unit, &arguments);
        break;
    default:
        break;
    }
    program->is_cut |= arguments.is_cut;
}

static void advance(struct unit *unit, uint64_t steps)
{
    unit->row.address += steps * unit->instruction_length;
}

static void run_standard(struct unit *unit, unsigned opcode, struct cursor *program)
{
    switch (opcode) {
    case LINE_EXTENDED:
        run_extended(unit, program);
        break;
    case LINE_COPY:
        add_row(unit);
        break;
    case LINE_ADVANCE_PC:
        advance(unit, take_number(program));
        break;
    case LINE_ADVANCE_LINE:
        unit->row.line += (uint32_t)take_leb128(program, true);
        break;
    case LINE_SET_FILE:
        set_file(unit, take_number(program));
        break;
    case LINE_CONST_ADD_PC:
        advance(unit, (255U - unit->opcode_base) / unit->line_range);
        break;
    case LINE_FIXED_ADVANCE_PC:
        unit->row.address += take_fixed(program, 2);
        break;
    default:
        for (unsigned i = 0; i < unit->argument_counts[opcode - 1]; i++)
            take_number(program);
    }
}

static bool run_program(struct unit *unit, struct cursor *program, struct error *err)
{
    start_sequence(unit);
    while (program->next < program->end && !program->is_cut) {
        if (row_count(unit) == MAX_ROWS)
            return fail(err, "the table has more than %d rows", MAX_ROWS);
        unsigned opcode = (unsigned)take_fixed(program, 1);
        if (opcode < unit->opcode_base) {
            run_standard(unit, opcode, program);
            continue;
        }
        unsigned special = opcode - unit->opcode_base;
        advance(unit, special / unit->line_range);
        unit->row.line += (uint32_t)(unit->line_base + (int)(special % unit->line_range));
        add_row(unit);
    }
    if (unit->table->result->rows.failed)
        return fail_memory(err);
    return program->is_cut ? fail(err, "its program is cut off") : true;
}

static bool run_units(struct table *table, struct error *err)
{
    const uint8_t *start = table->section->bytes;
    struct cursor rest = {start, start + table->section->file_size, false};
    while (rest.next < rest.end) {
        size_t offset = (size_t)(rest.next - start);
        struct cursor bytes = take_part(&rest, take_fixed(&rest, 4));
        struct unit unit = {.table = table, .is_first = offset == 0};
        bool ok = bytes.is_cut ? fail(err, "it ends past the section")
                               : read_header(&unit, &bytes, err) && run_program(&unit, &bytes, err);
        array_free(&unit.files);
        if (!ok)
            return fail_at(err, "section .debug_line: unit at byte %zu", offset);
    }
    return true;
}

static bool read_relocations(struct table *table, const struct section *section, struct error *err)
{
    bool has_addend = section->header.sh_type == SHT_RELA;
    size_t size = relocation_size(section);
    for (size_t at = 0; at + size <= section->file_size; at += size) {
        Elf64_Rela stored = {0};
        memcpy(&stored, section->bytes + at, size);
        size_t symbol = ELF64_R_SYM(stored.r_info);
        if (symbol >= table->elf->symbol_count)
            return fail(err, "section %s: symbol %zu does not exist", section->name, symbol);
        struct relocation_entry *entry =
            dictionary_add(&table->relocations, KEY_OF(stored.r_offset));
        if (!entry)
            return fail_memory(err);
        *entry = (struct relocation_entry){&table->elf->symbols[symbol], (uint64_t)stored.r_addend,
                                           has_addend};
    }
    return true;
}

static bool relocates_table(const struct table *table, const struct section *section)
{
    return is_relocation_table(section) && !is_mercury_copy(section) &&
           section->header.sh_info == section_index(table->elf, table->section);
}

static bool index_relocations(struct table *table, struct error *err)
{
    const struct container *elf = table->elf;
    for (size_t i = 0; i < elf->section_count; i++)
        if (relocates_table(table, &elf->sections[i]) &&
            !read_relocations(table, &elf->sections[i], err))
            return false;
    return true;
}

static const struct section *find_section(const struct container *elf, const char *name)
{
    for (size_t i = 0; i < elf->section_count; i++)
        if (elf->sections[i].file_size > 0 && strcmp(elf->sections[i].name, name) == 0)
            return &elf->sections[i];
    return NULL;
}

bool line_programs_run(const struct container *elf, struct line_rows *result, struct error *err)
{
    struct table table = {
        .elf = elf,
        .section = find_section(elf, ".debug_line"),
        .strings = find_section(elf, ".debug_str"),
        .relocations.item_size = sizeof(struct relocation_entry),
        .result = result,
    };
    if (!table.section)
        return true;
    if (table.strings && table.strings->bytes[table.strings->file_size - 1] != '\0')
        table.strings = NULL;

    bool ok = index_relocations(&table, err) && run_units(&table, err);
    dictionary_free(&table.relocations);
    return ok;
}
