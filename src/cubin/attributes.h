/* The records of the .nv.info sections. Ids carry the names that cuobjdump gives them. */
#pragma once

#include "base/buffer.h"
#include "cubin/cubin.h"

enum attribute_id {
    EIATTR_IMAGE_SLOT = 0x02,
    EIATTR_JUMPTABLE_RELOCS = 0x03,
    EIATTR_MAX_THREADS = 0x05,
    EIATTR_IMAGE_OFFSET = 0x06,
    EIATTR_PARAM_CBANK = 0x0a,
    EIATTR_EXTERNS = 0x0f,
    EIATTR_REQNTID = 0x10,
    EIATTR_FRAME_SIZE = 0x11,
    EIATTR_MIN_STACK_SIZE = 0x12,
    EIATTR_BINDLESS_IMAGE_OFFSETS = 0x14,
    EIATTR_BINDLESS_TEXTURE_BANK = 0x15,
    EIATTR_BINDLESS_SURFACE_BANK = 0x16,
    EIATTR_KPARAM_INFO = 0x17,
    EIATTR_CBANK_PARAM_SIZE = 0x19,
    EIATTR_MAXREG_COUNT = 0x1b,
    EIATTR_EXIT_INSTR_OFFSETS = 0x1c,
    EIATTR_S2RCTAID_INSTR_OFFSETS = 0x1d,
    EIATTR_CRS_STACK_SIZE = 0x1e,
    EIATTR_MAX_STACK_SIZE = 0x23,
    EIATTR_LD_CACHEMOD_INSTR_OFFSETS = 0x25,
    EIATTR_ATOM_SYS_INSTR_OFFSETS = 0x27,
    EIATTR_COOP_GROUP_INSTR_OFFSETS = 0x28,
    EIATTR_COOP_GROUP_MASK_REGIDS = 0x29,
    EIATTR_ATOMF16_EMUL_INSTR_OFFSETS = 0x2d,
    EIATTR_ATOM16_EMUL_INSTR_REG_MAP = 0x2e,
    EIATTR_REGCOUNT = 0x2f,
    EIATTR_INT_WARP_WIDE_INSTR_OFFSETS = 0x31,
    EIATTR_INDIRECT_BRANCH_TARGETS = 0x34,
    EIATTR_SW_WAR = 0x36,
    EIATTR_CUDA_API_VERSION = 0x37,
    EIATTR_MBARRIER_INSTR_OFFSETS = 0x39,
    EIATTR_COROUTINE_RESUME_ID_OFFSETS = 0x3a,
    EIATTR_CTA_PER_CLUSTER = 0x3d,
    EIATTR_INSTR_REG_MAP = 0x40,
    EIATTR_UNUSED_LOAD_BYTE_OFFSET = 0x44,
    EIATTR_KPARAM_INFO_V2 = 0x45,
    EIATTR_SYSCALL_OFFSETS = 0x46,
    EIATTR_SW_WAR_MEMBAR_SYS_INSTR_OFFSETS = 0x47,
    EIATTR_ANNOTATIONS = 0x55,
    EIATTR_STACK_CANARY_TRAP_OFFSETS = 0x57,
    EIATTR_LOCAL_CTA_ASYNC_STORE_OFFSETS = 0x59,
    EIATTR_BLOCKS_ARE_CLUSTERS = 0x5b,
    EIATTR_IGNOREOOB_CP_ASYNC_BULK_INSTR_OFFSETS = 0x65,
};

enum {
    INSTRUCTION_SIZE = 16,

    /* The words of one table in EIATTR_INDIRECT_BRANCH_TARGETS. */
    JUMP_TABLE_BRANCH = 0,
    JUMP_TABLE_COUNT = 2,
    JUMP_TABLE_TARGETS = 3,
};

struct attribute {
    uint8_t id;
    uint16_t value;    /* of a record without a payload */
    size_t word_count; /* in the payload */
    const uint8_t *record;
    size_t offset; /* of the record in its section */
    size_t size;   /* of the whole record */
};

/* Checks that the bytes are whole records, and that the ones we read are large enough. */
bool attributes_check(const void *bytes, size_t size, struct error *err);

/* Steps through checked records. Start with a zeroed `attribute`. */
bool attributes_next(const void *bytes, size_t size, struct attribute *attribute);

uint32_t attribute_word(const struct attribute *attribute, size_t index);

/* How many of the record's first words are symbols' numbers. False if that is not known. */
bool attribute_count_symbols(const struct attribute *attribute, size_t *count);

/* These change a record in a buffer that holds a copy of its section. */
void attribute_set_word(struct buffer *records, const struct attribute *attribute, size_t index,
                        uint32_t word);
void attribute_set_value(struct buffer *records, const struct attribute *attribute, uint16_t value);

void attributes_append_value(struct buffer *records, enum attribute_id id, uint16_t value);
void attributes_append_words(struct buffer *records, enum attribute_id id, const uint32_t *words,
                             size_t count);

bool check_code_offset(const struct cubin_function *function, uint64_t offset, struct error *err);

/* Points every record that lists instructions at their new places. */
bool attributes_move_offsets(struct buffer *records, const struct cubin_function *function,
                             const uint32_t *moved_to, struct error *err);
