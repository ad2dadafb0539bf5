/* Reads the relocations of loaded sections, and works out which variable each stands for. */
#include "base/util.h"
#include "cubin/model.h"

#include <inttypes.h>
#include <stdlib.h>

/* The names are cuobjdump's. */
enum relocation_type {
    R_CUDA_32 = 0x01,
    R_CUDA_64 = 0x02,
    R_CUDA_G64 = 0x04,
    R_CUDA_ABS32_32 = 0x37,
    R_CUDA_ABS32_LO_32 = 0x38,
    R_CUDA_ABS32_HI_32 = 0x39,
    R_CUDA_ABS47_34 = 0x3a,
    R_CUDA_ABS16_32 = 0x3b,
    R_CUDA_ABS24_32 = 0x3c,
    R_CUDA_CONST_FIELD19_40 = 0x40,
    R_CUDA_CONST_FIELD21_38 = 0x42,
    R_CUDA_32_LO = 0x46,
    R_CUDA_32_HI = 0x47,
    R_CUDA_ABS24_40 = 0x4a,
    R_CUDA_ABS55_16_34 = 0x4b,
    R_CUDA_8_0 = 0x4c,  /* and one for each further byte of a pointer in a packed struct */
    R_CUDA_G8_0 = 0x54, /* likewise */
    R_CUDA_ABS56_16_34 = 0x72,
    R_CUDA_CONST_FIELD22_37 = 0x73,
    TYPE_COUNT,
};

#define BYTE_FIELDS(byte)                                                                          \
    [R_CUDA_8_0 + (byte)] = {.size = 1, .shift = 8 * (byte)},                                      \
                  [R_CUDA_G8_0 + (byte)] = {.size = 1, .shift = 8 * (byte), .is_generic = true}

static const struct address_field address_fields[TYPE_COUNT] = {
    [R_CUDA_64] = {.size = 8},
    [R_CUDA_G64] = {.size = 8, .is_generic = true},
    [R_CUDA_ABS32_LO_32] = {.offset = 4, .size = 4},
    [R_CUDA_ABS32_HI_32] = {.offset = 4, .size = 4, .shift = 32},
    [R_CUDA_32_LO] = {.size = 4},
    [R_CUDA_32_HI] = {.size = 4, .shift = 32},
    BYTE_FIELDS(0),
    BYTE_FIELDS(1),
    BYTE_FIELDS(2),
    BYTE_FIELDS(3),
    BYTE_FIELDS(4),
    BYTE_FIELDS(5),
    BYTE_FIELDS(6),
    BYTE_FIELDS(7),
};

static const struct address_field *address_field_of(uint32_t type)
{
    return type < TYPE_COUNT && address_fields[type].size > 0 ? &address_fields[type] : NULL;
}

/* Whether, against a constant, the type stands for its offset in the bank. */
static bool is_bank_offset(uint32_t type)
{
    switch (type) {
    case R_CUDA_32:
    case R_CUDA_ABS32_32:
    case R_CUDA_ABS16_32:
    case R_CUDA_ABS24_32:
    case R_CUDA_ABS24_40:
    case R_CUDA_CONST_FIELD19_40:
    case R_CUDA_CONST_FIELD21_38:
    case R_CUDA_CONST_FIELD22_37:
        return true;
    default:
        return address_field_of(type) && !address_field_of(type)->is_generic;
    }
}

static bool is_call(uint32_t type)
{
    return type == R_CUDA_ABS47_34 || type == R_CUDA_ABS55_16_34 || type == R_CUDA_ABS56_16_34;
}

/* The loaded section that `table` relocates, or NULL if it is no such table. */
static const struct section *target_of(const struct container *elf, const struct section *table)
{
    const Elf64_Shdr *header = &table->header;
    if (!is_relocation_table(table) || is_mercury_copy(table) ||
        header->sh_info >= elf->section_count)
        return NULL;
    return is_loaded(&elf->sections[header->sh_info]) ? &elf->sections[header->sh_info] : NULL;
}

/* A REL entry keeps its addend in the place that it relocates. */
static uint64_t stored_addend(const struct relocation *relocation,
                              const struct address_field *field)
{
    uint64_t value = 0;
    memcpy(&value, relocation->target->bytes + relocation->offset + field->offset, field->size);
    return value << field->shift;
}

static void link_variable(struct cubin *cubin, struct relocation *relocation,
                          const struct symbol *symbol, uint64_t addend)
{
    const struct address_field *field = address_field_of(relocation->type);
    if (field && relocation->table->header.sh_type == SHT_REL)
        addend = stored_addend(relocation, field);
    struct variable *variable = variable_of_symbol(cubin, symbol, addend);
    if (!variable || (variable->view.is_constant && is_bank_offset(relocation->type)))
        return;
    if (!field) {
        variable->unknown_relocation = relocation;
        return;
    }
    variable->view.is_address_taken = true;
    relocation->variable = variable;
    relocation->field = field;
    relocation->addend = symbol->entry.st_value + addend - variable->symbol->entry.st_value;
}

/* A relocation of a return address also names a function, but unlike a pointer it has an addend. */
static void link_pointer(struct cubin *cubin, struct relocation *relocation,
                         const struct symbol *symbol, uint64_t addend)
{
    const struct address_field *field = address_field_of(relocation->type);
    struct function *function = function_of_symbol(cubin, (size_t)(symbol - cubin->elf.symbols));
    if (!field || !function || function->view.is_kernel)
        return;
    if (relocation->table->header.sh_type == SHT_REL)
        addend = stored_addend(relocation, field);
    if (addend != 0)
        return;
    function->view.is_address_taken = true;
    relocation->function = function;
    relocation->field = field;
}

static void link_function(struct cubin *cubin, const struct relocation *relocation,
                          const struct symbol *symbol)
{
    /* The driver puts the handles of texture and surface references into bank 0. */
    struct function *owner = function_owning(cubin, relocation->target);
    if (owner && owner->bank == relocation->target)
        owner->view.has_bound_resources = true;

    struct function *function = cubin->by_section[section_index(&cubin->elf, relocation->target)];
    if (!function)
        return;
    const struct function *named =
        symbol->section ? cubin->by_section[symbol->entry.st_shndx] : NULL;
    struct cubin_code_relocation view = {
        .offset = (uint32_t)(relocation->offset / INSTRUCTION_SIZE * INSTRUCTION_SIZE),
        .symbol = symbol->name,
        .function = named ? &named->view : NULL,
        .is_call = is_call(relocation->type),
        .is_pointer = relocation->function != NULL,
        .is_descriptor = named && named->view.is_kernel && !address_field_of(relocation->type) &&
                         !is_call(relocation->type),
    };
    array_push(&function->relocations, view);
}

static bool check_place(const struct cubin *cubin, const struct relocation *relocation,
                        struct error *err)
{
    const struct section *target = relocation->target;
    const struct address_field *field = address_field_of(relocation->type);
    uint64_t reach = field ? field->offset + field->size : 1;
    if (!range_fits(relocation->offset, reach, target->file_size))
        return fail(err, "byte %" PRIu64 " is outside %s", relocation->offset, target->name);
    if (cubin->by_section[section_index(&cubin->elf, target)] &&
        relocation->offset % INSTRUCTION_SIZE + reach > INSTRUCTION_SIZE)
        return fail(err, "byte %" PRIu64 " of %s is across two instructions", relocation->offset,
                    target->name);
    return true;
}

static bool read_relocation(struct cubin *cubin, const struct section *table, const uint8_t *bytes,
                            struct error *err)
{
    Elf64_Rela entry = {0};
    memcpy(&entry, bytes, relocation_size(table));
    struct relocation *relocation = &cubin->relocations[cubin->relocation_count++];
    *relocation = (struct relocation){
        .table = table,
        .entry = bytes,
        .target = &cubin->elf.sections[table->header.sh_info],
        .offset = entry.r_offset,
        .type = ELF64_R_TYPE(entry.r_info),
    };
    size_t index = ELF64_R_SYM(entry.r_info);
    if (index >= cubin->elf.symbol_count)
        return fail(err, "its symbol, %zu, does not exist", index);
    if (!check_place(cubin, relocation, err))
        return false;
    link_variable(cubin, relocation, &cubin->elf.symbols[index], (uint64_t)entry.r_addend);
    link_pointer(cubin, relocation, &cubin->elf.symbols[index], (uint64_t)entry.r_addend);
    link_function(cubin, relocation, &cubin->elf.symbols[index]);
    return true;
}

static bool read_table(struct cubin *cubin, const struct section *table, struct error *err)
{
    size_t size = relocation_size(table);
    if (table->header.sh_entsize != size || table->file_size % size != 0)
        return fail(err, "it does not consist of %zu-byte relocations", size);
    for (size_t at = 0; at < table->file_size; at += size)
        if (!read_relocation(cubin, table, table->bytes + at, err))
            return fail_at(err, "relocation %zu", at / size);
    return true;
}

static int compare_code_relocations(const void *left, const void *right)
{
    const struct cubin_code_relocation *a = left;
    const struct cubin_code_relocation *b = right;
    return compare_u64(a->offset, b->offset);
}

static bool publish_relocations(struct function *function, struct error *err)
{
    if (function->relocations.failed)
        return fail_memory(err);
    struct cubin_code_relocation *views = function->relocations.items;
    function->view.relocations = views;
    function->view.relocation_count = function->relocations.count;
    if (views)
        qsort(views, function->view.relocation_count, sizeof *views, compare_code_relocations);
    return true;
}

bool relocations_read(struct cubin *cubin, struct error *err)
{
    const struct container *elf = &cubin->elf;
    size_t count = 0;
    for (size_t i = 0; i < elf->section_count; i++)
        if (target_of(elf, &elf->sections[i]))
            count += elf->sections[i].file_size / relocation_size(&elf->sections[i]);
    cubin->relocations = calloc(count + 1, sizeof *cubin->relocations);
    if (!cubin->relocations)
        return fail_memory(err);

    for (size_t i = 0; i < elf->section_count; i++) {
        const struct section *table = &elf->sections[i];
        if (target_of(elf, table) && !read_table(cubin, table, err))
            return fail_at(err, "section %s", table->name);
    }
    for (size_t i = 0; i < cubin->function_count; i++)
        if (!publish_relocations(&cubin->functions[i], err))
            return false;
    return true;
}
