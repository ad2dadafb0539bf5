/* Gathers what sections, symbols and attributes say about each function. */
#include "base/util.h"
#include "cubin/attributes.h"
#include "cubin/model.h"

#include <stdlib.h>

enum {
    STO_CUDA_ENTRY = 0x10,
};

struct function *function_of_symbol(const struct cubin *cubin, size_t index)
{
    const struct container *elf = &cubin->elf;
    if (index >= elf->symbol_count || !elf->symbols[index].section)
        return NULL;
    struct function *function = cubin->by_section[elf->symbols[index].entry.st_shndx];
    return function && function->symbol == &elf->symbols[index] ? function : NULL;
}

static bool is_code(const struct section *section)
{
    return is_loaded(section) && (section->header.sh_flags & SHF_EXECINSTR) &&
           section->file_size > 0;
}

/* The cubins that cuBLAS assembles at run time leave the symbol out of the section's header. */
static size_t symbol_of_code(const struct container *elf, const struct section *text)
{
    size_t index = text->header.sh_info & ((1U << TEXT_REGISTERS_SHIFT) - 1);
    for (size_t i = 0; index == 0 && i < elf->symbol_count; i++) {
        const struct symbol *symbol = &elf->symbols[i];
        if (symbol->section == text && ELF64_ST_TYPE(symbol->entry.st_info) == STT_FUNC &&
            symbol->entry.st_value == 0)
            index = i;
    }
    return index;
}

static bool add_function(struct cubin *cubin, const struct section *text, struct error *err)
{
    const struct container *elf = &cubin->elf;
    size_t index = symbol_of_code(elf, text);
    if (index >= elf->symbol_count || elf->symbols[index].section != text)
        return fail(err, "symbol %zu, which should name its function, is not in it", index);
    if (text->file_size % INSTRUCTION_SIZE != 0)
        return fail(err, "%zu bytes are not a whole number of %d-byte instructions",
                    text->file_size, INSTRUCTION_SIZE);

    const struct symbol *symbol = &elf->symbols[index];
    struct function *function = &cubin->functions[cubin->function_count++];
    function->symbol = symbol;
    function->text = text;
    function->view = (struct cubin_function){
        .name = symbol->name,
        .code = text->bytes,
        .code_size = (uint32_t)text->file_size,
        .is_kernel = symbol->entry.st_other & STO_CUDA_ENTRY,
        .registers = text->header.sh_info >> TEXT_REGISTERS_SHIFT,
    };
    cubin->by_section[section_index(elf, text)] = function;
    return true;
}

static bool find_functions(struct cubin *cubin, struct error *err)
{
    const struct container *elf = &cubin->elf;
    size_t count = 0;
    for (size_t i = 0; i < elf->section_count; i++)
        count += is_code(&elf->sections[i]);
    cubin->functions = calloc(count + 1, sizeof *cubin->functions);
    cubin->by_section = calloc(elf->section_count + 1, sizeof(struct function *));
    if (!cubin->functions || !cubin->by_section)
        return fail_memory(err);

    for (size_t i = 0; i < elf->section_count; i++) {
        const struct section *section = &elf->sections[i];
        if (is_code(section) && !add_function(cubin, section, err))
            return fail_at(err, "section %s", section->name);
    }
    return true;
}

struct function *function_owning(const struct cubin *cubin, const struct section *section)
{
    size_t owner = section->header.sh_info;
    return owner < cubin->elf.section_count ? cubin->by_section[owner] : NULL;
}

static bool attach_section(struct cubin *cubin, const struct section *section, struct error *err)
{
    struct function *owner = function_owning(cubin, section);
    if (section->header.sh_type == SHT_CUDA_INFO && !is_mercury_copy(section)) {
        if (!attributes_check(section->bytes, section->file_size, err))
            return false;
        if (owner)
            owner->attributes = section;
        else if (strcmp(section->name, ".nv.info") == 0)
            cubin->attributes = section;
    } else if (owner && has_prefix(section->name, ".nv.constant0.")) {
        if (!is_loaded(section) || is_code(section))
            return fail(err, "it is not loadable data");
        owner->bank = section;
    }
    return true;
}

static bool attach_symbol(struct cubin *cubin, size_t index, struct error *err)
{
    const struct symbol *symbol = &cubin->elf.symbols[index];
    if (!symbol->section)
        return true;
    unsigned type = ELF64_ST_TYPE(symbol->entry.st_info);
    struct function *owner = function_owning(cubin, symbol->section);
    if (type == STT_SECTION && owner && owner->bank == symbol->section)
        owner->bank_symbol = (uint32_t)index;

    struct function *function = cubin->by_section[symbol->entry.st_shndx];
    if (type != STT_FUNC || !function || symbol->entry.st_value == 0)
        return true;
    if (!check_code_offset(&function->view, symbol->entry.st_value, err))
        return false;
    uint32_t start = (uint32_t)symbol->entry.st_value;
    array_push(&function->local_functions, start);
    return true;
}

static void read_module_attributes(struct cubin *cubin)
{
    struct attribute attribute = {0};
    while (attributes_next(cubin->attributes->bytes, cubin->attributes->file_size, &attribute)) {
        struct function *function = function_of_resource(cubin, &attribute);
        if (!function)
            continue;
        uint32_t *figure = attribute.id == EIATTR_REGCOUNT ? &function->view.registers
                                                           : &function->view.stack_size;
        *figure = (uint32_t)max_u64(*figure, attribute_word(&attribute, 1));
    }
}

struct function *function_of_resource(const struct cubin *cubin, const struct attribute *attribute)
{
    if (attribute->id != EIATTR_REGCOUNT && attribute->id != EIATTR_FRAME_SIZE &&
        attribute->id != EIATTR_MIN_STACK_SIZE)
        return NULL;
    return function_of_symbol(cubin, attribute_word(attribute, 0));
}

static bool read_jump_tables(struct function *function, const struct attribute *attribute,
                             struct error *err)
{
    for (size_t at = 0; at < attribute->word_count;) {
        size_t left = attribute->word_count - at;
        if (left < JUMP_TABLE_TARGETS ||
            left - JUMP_TABLE_TARGETS < attribute_word(attribute, at + JUMP_TABLE_COUNT))
            return fail(err, "it runs past the end of its attribute");
        struct cubin_jump_table table = {
            .branch = attribute_word(attribute, at + JUMP_TABLE_BRANCH),
            .targets.count = attribute_word(attribute, at + JUMP_TABLE_COUNT),
        };
        if (!check_code_offset(&function->view, table.branch, err))
            return false;
        array_push(&function->jump_tables, table);

        at += JUMP_TABLE_TARGETS;
        for (size_t i = 0; i < table.targets.count; i++) {
            uint32_t target = attribute_word(attribute, at++);
            if (!check_code_offset(&function->view, target, err))
                return false;
            array_push(&function->jump_targets, target);
        }
    }
    return true;
}

static bool read_attribute(struct function *function, const struct attribute *attribute,
                           struct error *err)
{
    struct cubin_function *view = &function->view;
    switch (attribute->id) {
    case EIATTR_KPARAM_INFO:
    case EIATTR_KPARAM_INFO_V2:
        view->parameter_count++;
        break;
    case EIATTR_PARAM_CBANK:
        view->parameter_base = attribute_word(attribute, 1) & 0xffff;
        view->parameter_size = attribute_word(attribute, 1) >> 16;
        break;
    case EIATTR_REQNTID:
        for (size_t axis = 0; axis < 3; axis++)
            view->geometry.block[axis] = attribute_word(attribute, axis);
        break;
    case EIATTR_CTA_PER_CLUSTER:
        for (size_t axis = 0; axis < 3; axis++)
            view->geometry.cluster[axis] = attribute_word(attribute, axis);
        break;
    case EIATTR_BLOCKS_ARE_CLUSTERS:
        view->geometry.grid_counts_clusters = true;
        break;
    case EIATTR_IMAGE_SLOT:
    case EIATTR_IMAGE_OFFSET:
    case EIATTR_BINDLESS_IMAGE_OFFSETS:
    case EIATTR_BINDLESS_TEXTURE_BANK:
    case EIATTR_BINDLESS_SURFACE_BANK:
        view->has_bound_resources = true;
        break;
    case EIATTR_INDIRECT_BRANCH_TARGETS:
        return read_jump_tables(function, attribute, err) ||
               fail_at(err, "jump table at byte %zu", attribute->offset);
    default:
        break;
    }
    return true;
}

static int compare_offsets(const void *left, const void *right)
{
    return compare_u64(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* The buffers have stopped growing, so the view can point into them. */
static bool publish_arrays(struct function *function, struct error *err)
{
    if (function->local_functions.failed || function->jump_tables.failed ||
        function->jump_targets.failed)
        return fail_memory(err);

    uint32_t *starts = function->local_functions.items;
    size_t start_count = function->local_functions.count;
    if (starts)
        qsort(starts, start_count, sizeof *starts, compare_offsets);
    function->view.local_functions = (struct cubin_offsets){starts, start_count};

    struct cubin_jump_table *tables = function->jump_tables.items;
    const uint32_t *targets = function->jump_targets.items;
    function->view.jump_tables = tables;
    function->view.jump_table_count = function->jump_tables.count;
    for (size_t i = 0; targets && i < function->view.jump_table_count; i++) {
        tables[i].targets.offsets = targets;
        targets += tables[i].targets.count;
    }
    return true;
}

static bool finish_function(struct function *function, struct error *err)
{
    /* No attribute gives the parameter base of a kernel without parameters, but its bank ends
       there. */
    if (function->bank)
        function->view.parameter_base = (uint32_t)function->bank->file_size;

    const struct section *section = function->attributes;
    struct attribute attribute = {0};
    while (section && attributes_next(section->bytes, section->file_size, &attribute))
        if (!read_attribute(function, &attribute, err))
            return fail_at(err, "section %s", section->name);
    return publish_arrays(function, err);
}

bool functions_read(struct cubin *cubin, struct error *err)
{
    const struct container *elf = &cubin->elf;
    if (!find_functions(cubin, err))
        return false;
    for (size_t i = 0; i < elf->section_count; i++)
        if (!attach_section(cubin, &elf->sections[i], err))
            return fail_at(err, "section %s", elf->sections[i].name);
    for (size_t i = 0; i < elf->symbol_count; i++)
        if (!attach_symbol(cubin, i, err))
            return fail_at(err, "symbol %s", elf->symbols[i].name);
    if (cubin->attributes)
        read_module_attributes(cubin);
    for (size_t i = 0; i < cubin->function_count; i++)
        if (!finish_function(&cubin->functions[i], err))
            return false;
    return true;
}
