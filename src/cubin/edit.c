#include "cubin/changes.h"

#include <stdlib.h>

enum {
    REGISTER_LIMIT = 255,
};

struct cubin_edit *cubin_edit_new(const struct cubin *cubin)
{
    struct cubin_edit *edit = calloc(1, sizeof *edit);
    if (!edit)
        return NULL;
    edit->cubin = cubin;
    edit->contents = calloc(cubin->elf.section_count, sizeof *edit->contents);
    edit->changes = calloc(cubin->function_count + 1, sizeof *edit->changes);
    edit->bindings = calloc(cubin->variable_count + 1, sizeof *edit->bindings);
    if (edit->contents && edit->changes && edit->bindings)
        return edit;
    cubin_edit_free(edit);
    return NULL;
}

void cubin_edit_free(struct cubin_edit *edit)
{
    if (!edit)
        return;
    for (size_t i = 0; edit->contents && i < edit->cubin->elf.section_count; i++)
        buffer_free(&edit->contents[i]);
    for (size_t i = 0; edit->changes && i < edit->cubin->function_count; i++)
        free(edit->changes[i].moved_to);
    free(edit->contents);
    free(edit->changes);
    free(edit->bindings);
    free(edit);
}

void edit_copy_section(const struct cubin_edit *edit, const struct section *section,
                       struct buffer *copy)
{
    const struct buffer *content = &edit->contents[section_index(&edit->cubin->elf, section)];
    if (content->data)
        buffer_append(copy, content->data, content->size);
    else
        buffer_append(copy, section->bytes, section->file_size);
}

void edit_set_section(struct cubin_edit *edit, const struct section *section,
                      struct buffer *content)
{
    struct buffer *slot = &edit->contents[section_index(&edit->cubin->elf, section)];
    buffer_free(slot);
    *slot = *content;
    *content = (struct buffer){0};
}

static bool check_replacement(const struct cubin_function *function,
                              const struct cubin_new_code *replacement, struct error *err)
{
    if (replacement->code_size < function->code_size ||
        replacement->code_size % INSTRUCTION_SIZE != 0)
        return fail(err,
                    "the new code has %u bytes, but must be whole instructions and no "
                    "shorter than the original's %u",
                    replacement->code_size, function->code_size);
    if (replacement->registers > REGISTER_LIMIT)
        return fail(err, "%u registers are more than the %d that a thread can have",
                    replacement->registers, REGISTER_LIMIT);
    if (function->stack_size != CUBIN_UNBOUNDED_STACK &&
        replacement->extra_stack >= CUBIN_UNBOUNDED_STACK - function->stack_size)
        return fail(err, "a stack of %u bytes cannot grow by %u", function->stack_size,
                    replacement->extra_stack);
    for (size_t i = 0; i < function->code_size / INSTRUCTION_SIZE; i++)
        if (replacement->moved_to[i] >= replacement->code_size / INSTRUCTION_SIZE)
            return fail(err, "instruction %zu moves to %u, past the end of the new code", i,
                        replacement->moved_to[i]);
    return true;
}

static bool update_attributes(const struct cubin_edit *edit, const struct function *function,
                              const struct cubin_new_code *replacement, struct buffer *records,
                              struct error *err)
{
    if (!function->attributes)
        return true;
    edit_copy_section(edit, function->attributes, records);
    if (records->failed)
        return fail_memory(err);

    struct attribute attribute = {0};
    while (attributes_next(records->data, records->size, &attribute))
        if (attribute.id == EIATTR_MAXREG_COUNT && attribute.value < replacement->registers)
            attribute_set_value(records, &attribute, (uint16_t)replacement->registers);
    return attributes_move_offsets(records, &function->view, replacement->moved_to, err);
}

static bool store_code(struct cubin_edit *edit, const struct function *function,
                       const struct cubin_new_code *replacement, struct error *err)
{
    size_t map_size = function->view.code_size / INSTRUCTION_SIZE * sizeof(uint32_t);
    uint32_t *moved_to = malloc(map_size);
    struct buffer code = {0};
    buffer_append(&code, replacement->code, replacement->code_size);
    if (!moved_to || code.failed) {
        free(moved_to);
        buffer_free(&code);
        return fail_memory(err);
    }
    edit_set_section(edit, function->text, &code);

    struct function_change *change = change_of(edit, function);
    change->moved_to = memcpy(moved_to, replacement->moved_to, map_size);
    change->registers = replacement->registers;
    change->extra_stack = replacement->extra_stack;
    return true;
}

bool cubin_edit_has_new_code(const struct cubin_edit *edit, const struct cubin_function *function)
{
    return change_of(edit, (const struct function *)function)->moved_to != NULL;
}

bool cubin_edit_replace_code(struct cubin_edit *edit, const struct cubin_function *function,
                             const struct cubin_new_code *replacement, struct error *err)
{
    const struct function *parsed = (const struct function *)function;
    if (cubin_edit_has_new_code(edit, function))
        return fail(err, "the code has been replaced already");
    if (!edit->cubin->attributes)
        return fail(err, "the cubin has no .nv.info section to hold the register count");

    struct buffer records = {0};
    bool ok = check_replacement(function, replacement, err) &&
              update_attributes(edit, parsed, replacement, &records, err) &&
              store_code(edit, parsed, replacement, err);
    if (ok && parsed->attributes)
        edit_set_section(edit, parsed->attributes, &records);
    buffer_free(&records);
    return ok;
}

void cubin_edit_bind_pointers(struct cubin_edit *edit, const struct cubin_function *function,
                              uint64_t address)
{
    change_of(edit, (const struct function *)function)->pointers = (struct binding){true, address};
}

bool cubin_edit_bind_variable(struct cubin_edit *edit, const struct cubin_variable *variable,
                              uint64_t address, struct error *err)
{
    const struct variable *parsed = (const struct variable *)variable;
    const struct relocation *unknown = parsed->unknown_relocation;
    if (unknown)
        return fail(err, "section %s refers to %s with relocation type 0x%x, which we do not know",
                    unknown->table->name, variable->name, unknown->type);
    *binding_of(edit, parsed) = (struct binding){.is_bound = true, .address = address};
    return true;
}
