#include "inject/process/code_symbols.h"

#include "base/id_map.h"
#include "base/util.h"

#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SLICE_BYTES = 16 << 10,
};

/* The segment of code that has an address. */
struct segment {
    uintptr_t address;
    struct dl_phdr_info object;
    const Elf64_Phdr *header;
};

/* A segment's symbols, in a list for each slice that they start in. Symbol 0 ends a list. */
struct symbol_index {
    uint64_t generation;
    const Elf64_Sym *symbols;
    const char *names;
    uint64_t largest_size;
    uint32_t *next;   /* by symbol */
    uint32_t first[]; /* by slice */
};

/* Never held across a call to the dynamic loader. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct id_map indexes; /* by the address of their segment */

static int count_unloads(struct dl_phdr_info *object, size_t size, void *unloads)
{
    (void)size;
    *(uint64_t *)unloads = object->dlpi_subs;
    return 1;
}

uint64_t code_symbols_generation(void)
{
    uint64_t unloads = 0;
    dl_iterate_phdr(count_unloads, &unloads);
    return unloads;
}

static int find_segment(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    struct segment *segment = argument;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *header = &object->dlpi_phdr[i];
        if (header->p_type == PT_LOAD && header->p_flags & PF_X &&
            segment->address - object->dlpi_addr - header->p_vaddr < header->p_memsz) {
            *segment = (struct segment){segment->address, *object, header};
            return 1;
        }
    }
    return 0;
}

static const Elf64_Phdr *first_header(const struct dl_phdr_info *object, uint32_t type)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == type)
            return &object->dlpi_phdr[i];
    }
    return NULL;
}

/* The loader has added the bias to these addresses, unless their segment is read-only. */
static const void *dynamic_table(const struct dl_phdr_info *object, int64_t tag)
{
    const Elf64_Phdr *header = first_header(object, PT_DYNAMIC);
    const Elf64_Dyn *entry = header ? (const void *)(object->dlpi_addr + header->p_vaddr) : NULL;
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        uintptr_t address = entry->d_un.d_ptr;
        if (entry->d_tag == tag)
            return (const void *)(address + (address < object->dlpi_addr ? object->dlpi_addr : 0));
    }
    return NULL;
}

/* Only a hash table tells. In GNU's, the last symbol ends the chain that starts last. */
static uint32_t count_symbols(const struct dl_phdr_info *object)
{
    const struct {
        uint32_t bucket_count;
        uint32_t first_hashed;
        uint32_t filter_words;
        uint32_t filter_shift;
        uint64_t filter[];
    } *table = dynamic_table(object, DT_GNU_HASH);
    if (!table) {
        const uint32_t *counts = dynamic_table(object, DT_HASH);
        return counts ? counts[1] : 0;
    }
    const uint32_t *buckets = (const uint32_t *)(table->filter + table->filter_words);
    const uint32_t *chains = buckets + table->bucket_count;
    uint32_t last = 0;
    for (uint32_t i = 0; i < table->bucket_count; i++)
        last = (uint32_t)max_u64(last, buckets[i]);
    while (last != 0 && !(chains[last - table->first_hashed] & 1))
        last++;
    return last + 1;
}

static bool is_exported(const Elf64_Sym *symbol)
{
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
           ELF64_ST_TYPE(symbol->st_info) != STT_TLS && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL;
}

static struct symbol_index *new_index(const struct segment *segment)
{
    const struct dl_phdr_info *object = &segment->object;
    uint32_t count = count_symbols(object);
    size_t slices = divide_up(segment->header->p_memsz, SLICE_BYTES);
    struct symbol_index *index = calloc(1, sizeof *index + (slices + count) * sizeof(uint32_t));
    if (!index)
        return NULL;
    *index = (struct symbol_index){object->dlpi_subs, dynamic_table(object, DT_SYMTAB),
                                   dynamic_table(object, DT_STRTAB), .next = index->first + slices};
    for (uint32_t i = count; index->symbols && i-- > 1;) {
        const Elf64_Sym *symbol = &index->symbols[i];
        uint64_t offset = symbol->st_value - segment->header->p_vaddr;
        if (offset >= segment->header->p_memsz || !is_exported(symbol))
            continue;
        index->next[i] = index->first[offset / SLICE_BYTES];
        index->first[offset / SLICE_BYTES] = i;
        index->largest_size = max_u64(index->largest_size, symbol->st_size);
    }
    return index;
}

static const struct symbol_index *index_of(const struct segment *segment)
{
    uint64_t key = segment->object.dlpi_addr + segment->header->p_vaddr;
    struct symbol_index *index = id_map_get(&indexes, key);
    if (index && index->generation == segment->object.dlpi_subs)
        return index;
    free(id_map_remove(&indexes, key));
    index = new_index(segment);
    if (index && id_map_put(&indexes, key, index))
        return index;
    free(index);
    return NULL;
}

/* Of those that cover the address, the one that starts last; of its aliases, the first. */
static const Elf64_Sym *find_symbol(const struct symbol_index *index, const struct segment *segment)
{
    uint64_t address = segment->address - segment->object.dlpi_addr;
    uint64_t offset = address - segment->header->p_vaddr;
    uint64_t earliest = (offset - min_u64(offset, index->largest_size)) / SLICE_BYTES;
    const Elf64_Sym *found = NULL;
    for (uint64_t slice = offset / SLICE_BYTES + 1; !found && slice-- > earliest;) {
        for (uint32_t i = index->first[slice]; i != 0; i = index->next[i]) {
            const Elf64_Sym *symbol = &index->symbols[i];
            if (address - symbol->st_value < max_u64(symbol->st_size, 1) &&
                (!found || symbol->st_value > found->st_value))
                found = symbol;
        }
    }
    return found;
}

bool code_symbols_find(uintptr_t address, struct code_symbol *symbol)
{
    struct segment segment = {.address = address};
    if (!dl_iterate_phdr(find_segment, &segment))
        return false;
    const struct dl_phdr_info *object = &segment.object;
    uintptr_t first = object->dlpi_addr + first_header(object, PT_LOAD)->p_vaddr;
    *symbol = (struct code_symbol){
        .object = object->dlpi_name,
        .bias = object->dlpi_addr,
        .base = first - first % (uintptr_t)getpagesize(),
    };

    pthread_mutex_lock(&lock);
    const struct symbol_index *index = index_of(&segment);
    const Elf64_Sym *found = index ? find_symbol(index, &segment) : NULL;
    if (found) {
        symbol->name = index->names + found->st_name;
        symbol->start = object->dlpi_addr + found->st_value;
    }
    pthread_mutex_unlock(&lock);
    return true;
}
