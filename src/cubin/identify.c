/* Tells a cubin from the files that people give in its place. */
#include "base/util.h"
#include "cubin/container.h"
#include "cubin/cubin.h"

#define HOW_TO_EXTRACT "extract its cubins with `cuobjdump -xelf all FILE`"

enum {
    PTX_HEADER_REACH = 4096,
};

static bool starts_with(const uint8_t *image, size_t size, const char *magic)
{
    return size >= strlen(magic) && memcmp(image, magic, strlen(magic)) == 0;
}

static bool is_ptx(const uint8_t *image, size_t size)
{
    size = min_u64(size, PTX_HEADER_REACH);
    return memmem(image, size, ".version", strlen(".version")) &&
           memmem(image, size, ".target", strlen(".target"));
}

static bool identify_elf(const uint8_t *image, size_t size, struct error *err)
{
    Elf64_Ehdr header;
    if (size < sizeof header)
        return fail(err, "the file ends at byte %zu, inside the ELF header", size);
    memcpy(&header, image, sizeof header);

    if (header.e_machine != EM_CUDA)
        return fail(err,
                    "this is a host program, library or object (ELF machine %u), not a "
                    "cubin; " HOW_TO_EXTRACT,
                    header.e_machine);
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB)
        return fail(err, "ELF header: only 64-bit little-endian cubins are supported");
    unsigned abi = header.e_ident[EI_ABIVERSION];
    if (abi != ABI_CUDA_12 && abi != ABI_CUDA_13)
        return fail(err, "ELF header: ABI version %u is not supported, only 7 and 8", abi);
    return true;
}

bool container_identify(const uint8_t *image, size_t size, struct error *err)
{
    if (size == 0)
        return fail(err, "the file is empty, not a cubin");
    if (size > CUBIN_SIZE_LIMIT)
        return fail(err, "a cubin may have %zu bytes at most, not %zu", CUBIN_SIZE_LIMIT, size);
    if (starts_with(image, size, ELFMAG))
        return identify_elf(image, size, err);
    if (starts_with(image, size, "\x50\xed\x55\xba"))
        return fail(err, "this is a fatbin, not a cubin; " HOW_TO_EXTRACT);
    if (starts_with(image, size, "!<arch>\n"))
        return fail(err, "this is a static library, not a cubin; " HOW_TO_EXTRACT);
    if (is_ptx(image, size))
        return fail(err, "this is PTX text, not a cubin; compile it with "
                         "`ptxas -arch=sm_90a FILE -o FILE.cubin`");
    return fail(err, "this is not a cubin: there is no ELF signature at byte 0; "
                     "`nvcc -cubin -arch=sm_90a` makes one from CUDA source");
}
