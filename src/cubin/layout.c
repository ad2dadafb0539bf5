/* Writes an ELF file again after sections have changed size, where ptxas would have put them:
   in the same order, each at the next aligned offset. */
#include "cubin/layout.h"

#include "base/util.h"
#include "cubin/cubin.h"

#include <stdlib.h>

enum {
    TABLE_ALIGNMENT = 8,
};

struct layout {
    const struct container *elf;
    const struct buffer *const *contents;
    struct extent *placed; /* the new place of each of the container's extents */
    uint64_t *offsets;     /* by section */
    Elf64_Ehdr header;
    uint64_t size;
    bool closes_gaps;
};

static bool takes_only_memory(const struct section *section)
{
    return section->file_size == 0 && section->header.sh_size > 0;
}

static const struct buffer *new_content(const struct layout *layout, size_t part)
{
    const struct container *elf = layout->elf;
    return part < elf->section_count && !takes_only_memory(&elf->sections[part])
               ? layout->contents[part]
               : NULL;
}

/* The declared alignment, as far as the original offset honours it. */
static uint64_t alignment_of(const struct container *elf, const struct extent *extent)
{
    bool is_section = extent->part < elf->section_count;
    uint64_t declared =
        is_section ? elf->sections[extent->part].header.sh_addralign : TABLE_ALIGNMENT;
    uint64_t bits = max_u64(declared, 1) | extent->offset;
    return bits & -bits;
}

static void record_offset(struct layout *layout, size_t part, uint64_t offset)
{
    if (part == section_table_part(layout->elf))
        layout->header.e_shoff = offset;
    else if (part == segment_table_part(layout->elf))
        layout->header.e_phoff = offset;
    else
        layout->offsets[part] = offset;
}

static void place_extents(struct layout *layout)
{
    const struct container *elf = layout->elf;
    uint64_t old_end = sizeof(Elf64_Ehdr);
    uint64_t new_end = old_end;
    for (size_t i = 0; i < elf->extent_count; i++) {
        const struct extent *old = &elf->extents[i];
        const struct buffer *content = new_content(layout, old->part);
        struct extent *placed = &layout->placed[i];
        *placed = *old;
        if (content)
            placed->size = content->size;
        /* The null section stays at 0. */
        if (old->offset >= sizeof(Elf64_Ehdr) || placed->size > 0) {
            uint64_t alignment = old->offset > 0 ? alignment_of(elf, old) : 1;
            uint64_t earliest = round_up(old_end, alignment);
            uint64_t gap =
                old->offset > earliest && !layout->closes_gaps ? old->offset - earliest : 0;
            placed->offset = round_up(new_end + gap, alignment);
            old_end = max_u64(old_end, old->offset + old->size);
            new_end = placed->offset + placed->size;
        }
        record_offset(layout, old->part, placed->offset);
    }
    layout->size = new_end;
}

/* An aliased section goes on sharing its owner's bytes, unless the owner has changed size. */
static void place_aliases(struct layout *layout)
{
    const struct container *elf = layout->elf;
    for (size_t i = 0; i < elf->section_count; i++) {
        const struct section *section = &elf->sections[i];
        if (!section->alias)
            continue;
        size_t other = section_index(elf, section->alias);
        const struct buffer *content = layout->contents[other];
        if (!content || content->size == section->file_size) {
            layout->offsets[i] = layout->offsets[other];
        } else {
            struct extent old = {section->header.sh_offset, section->file_size, i};
            layout->offsets[i] = round_up(layout->size, alignment_of(elf, &old));
            layout->size = layout->offsets[i] + section->file_size;
        }
    }
}

/* Segments have no addresses, and hold the sections in their range of the file. An empty section
   on the border of two belongs to the writable one. */
static bool is_in_segment(const struct container *elf, const struct extent *extent,
                          const Elf64_Phdr *segment)
{
    if (extent->offset < segment->p_offset ||
        !range_fits(extent->offset - segment->p_offset, extent->size, segment->p_filesz))
        return false;
    if (extent->size > 0)
        return true;
    uint64_t flags = elf->sections[extent->part].header.sh_flags;
    return (flags & SHF_ALLOC) && !(flags & SHF_WRITE) == !(segment->p_flags & PF_W);
}

static Elf64_Phdr moved_segment(const struct layout *layout, const Elf64_Phdr *old)
{
    const struct container *elf = layout->elf;
    Elf64_Phdr segment = *old;
    bool has_start = false;
    for (size_t i = 0; i < elf->extent_count; i++) {
        const struct extent *extent = &elf->extents[i];
        const struct extent *placed = &layout->placed[i];
        if (!has_start && extent->offset <= old->p_offset)
            segment.p_offset = placed->offset + old->p_offset - extent->offset;
        if (!is_in_segment(elf, extent, old))
            continue;
        if (!has_start)
            segment.p_offset =
                placed->offset - min_u64(placed->offset, extent->offset - old->p_offset);
        has_start = true;
        uint64_t tail = old->p_offset + old->p_filesz - extent->offset - extent->size;
        segment.p_filesz = placed->offset + placed->size + tail - segment.p_offset;
    }
    segment.p_offset = min_u64(segment.p_offset, layout->size);
    segment.p_filesz = min_u64(segment.p_filesz, layout->size - segment.p_offset);
    segment.p_memsz += segment.p_filesz - old->p_filesz;
    for (size_t i = 0; (old->p_flags & PF_W) && i < elf->section_count; i++) {
        const struct section *section = &elf->sections[i];
        const struct buffer *content = layout->contents[i];
        if (content && content->size > 0 && takes_only_memory(section) &&
            segment.p_memsz - segment.p_filesz >= section->header.sh_size)
            segment.p_memsz -= section->header.sh_size - content->size;
    }
    return segment;
}

/* ptxas leaves unused names after the table of section names. Copying gaps that keep their size
   makes an unchanged file come out byte for byte. */
static void copy_gaps(const struct layout *layout, uint8_t *file)
{
    const struct container *elf = layout->elf;
    uint64_t old_end = sizeof(Elf64_Ehdr);
    uint64_t new_end = old_end;
    for (size_t i = 0; i < elf->extent_count; i++) {
        const struct extent *old = &elf->extents[i];
        const struct extent *placed = &layout->placed[i];
        if (old->offset < old_end)
            continue;
        if (old->offset - old_end == placed->offset - new_end)
            memcpy(file + new_end, elf->image + old_end, old->offset - old_end);
        old_end = old->offset + old->size;
        new_end = placed->offset + placed->size;
    }
}

static void copy_sections(const struct layout *layout, uint8_t *file)
{
    const struct container *elf = layout->elf;
    for (size_t i = 0; i < elf->section_count; i++) {
        const struct section *section = &elf->sections[i];
        const struct buffer *content = layout->contents[i];
        Elf64_Shdr header = section->header;
        header.sh_offset = layout->offsets[i];
        if (content)
            header.sh_size = content->size;
        memcpy(file + layout->header.e_shoff + i * sizeof header, &header, sizeof header);

        bool is_shared = section->alias &&
                         header.sh_offset == layout->offsets[section_index(elf, section->alias)];
        if (new_content(layout, i) && content->size > 0)
            memcpy(file + header.sh_offset, content->data, content->size);
        else if (!content && !is_shared)
            memcpy(file + header.sh_offset, section->bytes, section->file_size);
    }
}

static bool write_file(const struct layout *layout, struct buffer *image, struct error *err)
{
    if (layout->size > CUBIN_SIZE_LIMIT)
        return fail(err, "the edited cubin would have more than %zu bytes", CUBIN_SIZE_LIMIT);
    uint8_t *file = (uint8_t *)buffer_reserve(image, layout->size);
    if (!file)
        return fail_memory(err);
    image->size += layout->size;

    memset(file, 0, layout->size);
    memcpy(file, &layout->header, sizeof layout->header);
    copy_gaps(layout, file);
    copy_sections(layout, file);
    for (size_t i = 0; i < layout->elf->segment_count; i++) {
        Elf64_Phdr segment = moved_segment(layout, &layout->elf->segments[i]);
        memcpy(file + layout->header.e_phoff + i * sizeof segment, &segment, sizeof segment);
    }
    return true;
}

bool revision_init(struct revision *revision, const struct container *elf, struct error *err)
{
    *revision = (struct revision){
        .elf = elf,
        .contents = calloc(elf->section_count, sizeof(struct buffer *)),
        .tables = calloc(elf->section_count, sizeof *revision->tables),
        .offsets = calloc(elf->section_count, sizeof *revision->offsets),
    };
    return (revision->contents && revision->tables && revision->offsets) || fail_memory(err);
}

void revision_free(struct revision *revision)
{
    for (size_t i = 0; revision->tables && i < revision->elf->section_count; i++)
        buffer_free(&revision->tables[i]);
    free(revision->contents);
    free(revision->tables);
    free(revision->offsets);
}

struct buffer *revision_table(const struct revision *revision, const struct section *section)
{
    size_t index = section_index(revision->elf, section);
    revision->contents[index] = &revision->tables[index];
    return &revision->tables[index];
}

bool revision_write(const struct revision *revision, struct buffer *image, struct error *err)
{
    const struct container *elf = revision->elf;
    for (size_t i = 0; i < elf->section_count; i++)
        if (revision->tables[i].failed)
            return fail_memory(err);

    struct layout layout = {
        .elf = elf,
        .contents = revision->contents,
        .placed = calloc(elf->extent_count, sizeof *layout.placed),
        .offsets = revision->offsets,
        .header = elf->header,
        .closes_gaps = revision->closes_gaps,
    };
    if (!layout.placed)
        return fail_memory(err);
    place_extents(&layout);
    place_aliases(&layout);
    bool ok = write_file(&layout, image, err);
    free(layout.placed);
    return ok;
}
