#include "cubin/attributes.h"

#include <inttypes.h>
#include <string.h>

enum format {
    FORMAT_FLAG = 1,
    FORMAT_BYTE = 2,
    FORMAT_HALF = 3,
    FORMAT_PAYLOAD = 4,
};

struct record_head {
    uint8_t format;
    uint8_t id;
    uint16_t value; /* or the size of the payload */
};

enum {
    ID_COUNT = 256,
    ANNOTATION_SPILL = 1,
};

static const uint8_t required_words[ID_COUNT] = {
    [EIATTR_PARAM_CBANK] = 2, [EIATTR_FRAME_SIZE] = 2,      [EIATTR_MIN_STACK_SIZE] = 2,
    [EIATTR_KPARAM_INFO] = 3, [EIATTR_REGCOUNT] = 2,        [EIATTR_KPARAM_INFO_V2] = 3,
    [EIATTR_REQNTID] = 3,     [EIATTR_CTA_PER_CLUSTER] = 3,
};

/* An attribute that lists instructions, in entries of `stride` words. */
struct offset_list {
    const char *name;
    uint8_t stride;   /* 0 if we have never seen its layout */
    uint8_t position; /* of the offset in an entry */
};

#define LIST(name, stride, position) [EIATTR_##name] = {"EIATTR_" #name, stride, position}

static const struct offset_list offset_lists[ID_COUNT] = {
    LIST(EXIT_INSTR_OFFSETS, 1, 0),
    LIST(S2RCTAID_INSTR_OFFSETS, 1, 0),
    LIST(LD_CACHEMOD_INSTR_OFFSETS, 1, 0),
    LIST(COOP_GROUP_INSTR_OFFSETS, 1, 0),
    LIST(INT_WARP_WIDE_INSTR_OFFSETS, 1, 0),
    LIST(SYSCALL_OFFSETS, 1, 0),
    LIST(SW_WAR_MEMBAR_SYS_INSTR_OFFSETS, 1, 0),
    LIST(ATOM16_EMUL_INSTR_REG_MAP, 2, 0),
    LIST(UNUSED_LOAD_BYTE_OFFSET, 2, 0),
    LIST(ANNOTATIONS, 2, 1),
    LIST(INSTR_REG_MAP, 3, 0),
    LIST(MBARRIER_INSTR_OFFSETS, 4, 0),
    LIST(INDIRECT_BRANCH_TARGETS, JUMP_TABLE_TARGETS, JUMP_TABLE_BRANCH),
    LIST(JUMPTABLE_RELOCS, 0, 0),
    LIST(ATOM_SYS_INSTR_OFFSETS, 0, 0),
    LIST(ATOMF16_EMUL_INSTR_OFFSETS, 0, 0),
    LIST(COROUTINE_RESUME_ID_OFFSETS, 0, 0),
    LIST(STACK_CANARY_TRAP_OFFSETS, 0, 0),
    LIST(LOCAL_CTA_ASYNC_STORE_OFFSETS, 0, 0),
    LIST(IGNOREOOB_CP_ASYNC_BULK_INSTR_OFFSETS, 0, 0),
};

bool attributes_next(const void *bytes, size_t size, struct attribute *attribute)
{
    struct record_head head;
    size_t offset = attribute->offset + attribute->size;
    if (offset + sizeof head > size)
        return false;
    const uint8_t *record = (const uint8_t *)bytes + offset;
    memcpy(&head, record, sizeof head);
    size_t payload_size = head.format == FORMAT_PAYLOAD ? head.value : 0;
    *attribute = (struct attribute){
        .id = head.id,
        .value = head.value,
        .word_count = payload_size / sizeof(uint32_t),
        .record = record,
        .offset = offset,
        .size = sizeof head + payload_size,
    };
    return true;
}

static bool check_record(const struct attribute *attribute, size_t size, struct error *err)
{
    unsigned format = attribute->record[offsetof(struct record_head, format)];
    if (format < FORMAT_FLAG || format > FORMAT_PAYLOAD)
        return fail(err, "unknown format %u", format);
    if (attribute->size > size - attribute->offset)
        return fail(err, "its %zu bytes run past the end of the section", attribute->size);
    if (attribute->word_count < required_words[attribute->id])
        return fail(err, "it needs %u words, and has %zu", required_words[attribute->id],
                    attribute->word_count);
    bool needs_value =
        attribute->id == EIATTR_MAXREG_COUNT || attribute->id == EIATTR_CBANK_PARAM_SIZE;
    if (needs_value && format != FORMAT_HALF)
        return fail(err, "it has format %u, not %d", format, FORMAT_HALF);
    return true;
}

bool attributes_check(const void *bytes, size_t size, struct error *err)
{
    struct attribute attribute = {0};
    while (attributes_next(bytes, size, &attribute))
        if (!check_record(&attribute, size, err))
            return fail_at(err, "attribute 0x%02x at byte %zu", attribute.id, attribute.offset);
    size_t end = attribute.offset + attribute.size;
    return end == size || fail(err, "the attribute at byte %zu is cut short", end);
}

bool attribute_count_symbols(const struct attribute *attribute, size_t *count)
{
    *count = 0;
    switch (attribute->id) {
    case EIATTR_EXTERNS:
        *count = attribute->word_count;
        return true;
    case EIATTR_PARAM_CBANK:
    case EIATTR_FRAME_SIZE:
    case EIATTR_MIN_STACK_SIZE:
    case EIATTR_MAX_STACK_SIZE:
    case EIATTR_REGCOUNT:
        *count = attribute->word_count > 0;
        return true;
    case EIATTR_MAX_THREADS:
    case EIATTR_REQNTID:
    case EIATTR_KPARAM_INFO:
    case EIATTR_KPARAM_INFO_V2:
    case EIATTR_CRS_STACK_SIZE:
    case EIATTR_COOP_GROUP_MASK_REGIDS:
    case EIATTR_SW_WAR:
    case EIATTR_CUDA_API_VERSION:
    case EIATTR_CTA_PER_CLUSTER:
        return true;
    default:
        return attribute->word_count == 0 || offset_lists[attribute->id].stride > 0;
    }
}

static size_t word_offset(size_t index)
{
    return sizeof(struct record_head) + index * sizeof(uint32_t);
}

uint32_t attribute_word(const struct attribute *attribute, size_t index)
{
    uint32_t word;
    memcpy(&word, attribute->record + word_offset(index), sizeof word);
    return word;
}

void attribute_set_word(struct buffer *records, const struct attribute *attribute, size_t index,
                        uint32_t word)
{
    memcpy(records->data + attribute->offset + word_offset(index), &word, sizeof word);
}

void attribute_set_value(struct buffer *records, const struct attribute *attribute, uint16_t value)
{
    char *record = records->data + attribute->offset;
    memcpy(record + offsetof(struct record_head, value), &value, sizeof value);
}

void attributes_append_value(struct buffer *records, enum attribute_id id, uint16_t value)
{
    struct record_head head = {FORMAT_HALF, id, value};
    buffer_append(records, &head, sizeof head);
}

void attributes_append_words(struct buffer *records, enum attribute_id id, const uint32_t *words,
                             size_t count)
{
    struct record_head head = {FORMAT_PAYLOAD, id, (uint16_t)(count * sizeof *words)};
    buffer_append(records, &head, sizeof head);
    buffer_append(records, words, head.value);
}

bool check_code_offset(const struct cubin_function *function, uint64_t offset, struct error *err)
{
    if (offset < function->code_size && offset % INSTRUCTION_SIZE == 0)
        return true;
    return fail(err, "0x%" PRIx64 " is not the offset of an instruction in 0x%x bytes of code",
                offset, function->code_size);
}

static bool move_list(struct buffer *records, const struct attribute *attribute,
                      const struct cubin_function *function, const uint32_t *moved_to,
                      struct error *err)
{
    const struct offset_list *list = &offset_lists[attribute->id];
    if (list->stride == 0)
        return fail(err, "it holds code offsets in a layout that we do not know");

    for (size_t at = 0; at < attribute->word_count; at += list->stride) {
        if (attribute->id == EIATTR_ANNOTATIONS &&
            attribute_word(attribute, at) != ANNOTATION_SPILL)
            return fail(err, "we do not know the layout of kind %u", attribute_word(attribute, at));
        if (attribute->word_count - at < list->stride)
            return fail(err, "its last entry is cut short");
        uint32_t offset = attribute_word(attribute, at + list->position);
        if (!check_code_offset(function, offset, err))
            return false;
        attribute_set_word(records, attribute, at + list->position,
                           moved_to[offset / INSTRUCTION_SIZE] * INSTRUCTION_SIZE);
        if (attribute->id == EIATTR_INDIRECT_BRANCH_TARGETS)
            at += attribute_word(attribute, at + JUMP_TABLE_COUNT);
    }
    return true;
}

bool attributes_move_offsets(struct buffer *records, const struct cubin_function *function,
                             const uint32_t *moved_to, struct error *err)
{
    struct attribute attribute = {0};
    while (attributes_next(records->data, records->size, &attribute)) {
        const char *name = offset_lists[attribute.id].name;
        if (name && !move_list(records, &attribute, function, moved_to, err))
            return fail_at(err, "attribute %s", name);
    }
    return true;
}
