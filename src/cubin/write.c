/* Applies an edit to the tables that all functions share, and writes the result. */
#include "cubin/changes.h"
#include "cubin/layout.h"

#include <stdlib.h>

/* Which of a function's register, frame and stack counts .nv.info already has. */
struct declared {
    bool registers;
    bool frame;
    bool stack;
};

struct writer {
    const struct cubin_edit *edit;
    const struct cubin *cubin;
    struct declared *declared; /* by function */
    bool *is_shrunk;           /* by section */
    struct revision revision;
};

static void update_resource(const struct writer *writer, struct buffer *records,
                            const struct attribute *attribute, const struct function *function)
{
    const struct function_change *change = change_of(writer->edit, function);
    struct declared *declared = &writer->declared[function - writer->cubin->functions];
    if (attribute->id == EIATTR_REGCOUNT) {
        declared->registers = true;
        attribute_set_word(records, attribute, 1, change->registers);
        return;
    }
    declared->frame |= attribute->id == EIATTR_FRAME_SIZE;
    declared->stack |= attribute->id == EIATTR_MIN_STACK_SIZE;
    uint32_t size = attribute_word(attribute, 1);
    if (size != CUBIN_UNBOUNDED_STACK)
        attribute_set_word(records, attribute, 1, size + change->extra_stack);
}

static void add_missing_resources(const struct writer *writer, struct buffer *records, size_t index)
{
    const struct container *elf = &writer->cubin->elf;
    const struct function *function = &writer->cubin->functions[index];
    const struct function_change *change = change_of(writer->edit, function);
    const struct declared *declared = &writer->declared[index];
    uint32_t symbol = (uint32_t)(function->symbol - elf->symbols);
    if (!declared->registers)
        attributes_append_words(records, EIATTR_REGCOUNT, (uint32_t[]){symbol, change->registers},
                                2);
    if (change->extra_stack == 0 || function->view.stack_size == CUBIN_UNBOUNDED_STACK)
        return;
    if (!declared->frame)
        attributes_append_words(records, EIATTR_FRAME_SIZE,
                                (uint32_t[]){symbol, change->extra_stack}, 2);
    /* In a cubin that is not linked yet, no stack size includes the frames of the callees. */
    uint32_t stack = function->view.stack_size + change->extra_stack;
    if (!declared->stack && function->view.is_kernel && elf->header.e_type == ET_EXEC)
        attributes_append_words(records, EIATTR_MIN_STACK_SIZE, (uint32_t[]){symbol, stack}, 2);
}

static void update_resources(const struct writer *writer)
{
    const struct cubin *cubin = writer->cubin;
    struct buffer *records = revision_table(&writer->revision, cubin->attributes);
    edit_copy_section(writer->edit, cubin->attributes, records);

    struct attribute attribute = {0};
    while (attributes_next(records->data, records->size, &attribute)) {
        const struct function *function = function_of_resource(cubin, &attribute);
        if (function && change_of(writer->edit, function)->moved_to)
            update_resource(writer, records, &attribute, function);
    }
    for (size_t i = 0; i < cubin->function_count; i++)
        if (writer->edit->changes[i].moved_to)
            add_missing_resources(writer, records, i);
}

/* A symbol that reached the end of its section grows with the section. */
static void update_symbols(const struct writer *writer)
{
    const struct container *elf = &writer->cubin->elf;
    struct buffer *table = revision_table(&writer->revision, elf->symbol_table);
    for (size_t i = 0; i < elf->symbol_count; i++) {
        const struct section *home = elf->symbols[i].section;
        Elf64_Sym entry = elf->symbols[i].entry;
        const struct buffer *content = home ? &writer->edit->contents[entry.st_shndx] : NULL;
        if (content && content->data && entry.st_size > 0 &&
            entry.st_value + entry.st_size == home->file_size)
            entry.st_size = content->size - entry.st_value;
        buffer_append(table, &entry, sizeof entry);
    }
}

static uint64_t moved_offset(const struct writer *writer, const struct relocation *relocation)
{
    const struct cubin *cubin = writer->cubin;
    const struct function *function =
        cubin->by_section[section_index(&cubin->elf, relocation->target)];
    const uint32_t *moved_to = function ? change_of(writer->edit, function)->moved_to : NULL;
    if (!moved_to)
        return relocation->offset;
    return (uint64_t)moved_to[relocation->offset / INSTRUCTION_SIZE] * INSTRUCTION_SIZE +
           relocation->offset % INSTRUCTION_SIZE;
}

static struct binding binding_for(const struct writer *writer, const struct relocation *relocation)
{
    if (relocation->function)
        return change_of(writer->edit, relocation->function)->pointers;
    return relocation->variable ? *binding_of(writer->edit, relocation->variable)
                                : (struct binding){0};
}

static bool is_resolved(const struct writer *writer, const struct relocation *relocation)
{
    return binding_for(writer, relocation).is_bound;
}

/* A relocation is dropped if it writes into a bound variable, which no longer has room here. */
static bool is_left_out(const struct writer *writer, const struct relocation *relocation)
{
    return writer->is_shrunk[section_index(&writer->cubin->elf, relocation->target)];
}

static void shrink_variables(const struct writer *writer)
{
    const struct container *elf = &writer->cubin->elf;
    for (size_t i = 0; i < elf->section_count; i++) {
        writer->is_shrunk[i] = edit_shrinks(writer->edit, &elf->sections[i]);
        if (writer->is_shrunk[i])
            edit_shrink(writer->edit, &elf->sections[i],
                        revision_table(&writer->revision, elf->symbol_table),
                        revision_table(&writer->revision, &elf->sections[i]));
    }
}

static void update_relocations(const struct writer *writer)
{
    for (size_t i = 0; i < writer->cubin->relocation_count; i++) {
        const struct relocation *relocation = &writer->cubin->relocations[i];
        struct buffer *table = revision_table(&writer->revision, relocation->table);
        if (is_resolved(writer, relocation) || is_left_out(writer, relocation))
            continue;
        Elf64_Rela entry;
        memcpy(&entry, relocation->entry, relocation->table->header.sh_entsize);
        entry.r_offset = moved_offset(writer, relocation);
        buffer_append(table, &entry, relocation->table->header.sh_entsize);
    }
}

static void store_addresses(const struct writer *writer, char *file)
{
    const struct cubin *cubin = writer->cubin;
    for (size_t i = 0; i < cubin->relocation_count; i++) {
        const struct relocation *relocation = &cubin->relocations[i];
        if (!is_resolved(writer, relocation) || is_left_out(writer, relocation))
            continue;
        const struct address_field *field = relocation->field;
        uint64_t address = binding_for(writer, relocation).address;
        uint64_t value = (address + relocation->addend) >> field->shift;
        char *target =
            file + writer->revision.offsets[section_index(&cubin->elf, relocation->target)];
        memcpy(target + moved_offset(writer, relocation) + field->offset, &value, field->size);
    }
}

static void store_register_counts(const struct writer *writer, char *file)
{
    const struct cubin *cubin = writer->cubin;
    Elf64_Ehdr header;
    memcpy(&header, file, sizeof header);
    for (size_t i = 0; i < cubin->function_count; i++) {
        const struct function_change *change = &writer->edit->changes[i];
        const struct section *text = cubin->functions[i].text;
        if (!change->moved_to || text->header.sh_info >> TEXT_REGISTERS_SHIFT == 0)
            continue;
        char *entry = file + header.e_shoff + section_index(&cubin->elf, text) * sizeof(Elf64_Shdr);
        entry[offsetof(Elf64_Shdr, sh_info) + TEXT_REGISTERS_SHIFT / 8] = (char)change->registers;
    }
}

static bool write_image(const struct writer *writer, struct buffer *image, struct error *err)
{
    const struct container *elf = &writer->cubin->elf;
    for (size_t i = 0; i < elf->section_count; i++)
        if (writer->edit->contents[i].data)
            writer->revision.contents[i] = &writer->edit->contents[i];
    if (writer->cubin->attributes)
        update_resources(writer);
    update_symbols(writer);
    shrink_variables(writer);
    update_relocations(writer);

    size_t start = image->size;
    if (!revision_write(&writer->revision, image, err))
        return false;
    store_addresses(writer, image->data + start);
    store_register_counts(writer, image->data + start);
    return true;
}

bool cubin_edit_write(const struct cubin_edit *edit, struct buffer *image, struct error *err)
{
    struct writer writer = {
        .edit = edit,
        .cubin = edit->cubin,
        .declared = calloc(edit->cubin->function_count + 1, sizeof *writer.declared),
        .is_shrunk = calloc(edit->cubin->elf.section_count, sizeof *writer.is_shrunk),
    };
    bool ok = revision_init(&writer.revision, &edit->cubin->elf, err) &&
              ((writer.declared && writer.is_shrunk) || fail_memory(err)) &&
              write_image(&writer, image, err);
    revision_free(&writer.revision);
    free(writer.declared);
    free(writer.is_shrunk);
    return ok;
}
