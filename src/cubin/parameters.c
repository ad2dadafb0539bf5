/* Gives a kernel one more parameter, described as ptxas would have described it. */
#include "base/util.h"
#include "cubin/changes.h"

#include <inttypes.h>

enum {
    PARAMETER_ALIGNMENT = 8,
    PARAMETER_LIMIT = 32764,
    /* Beyond this many bytes in all, ptxas describes every parameter with KPARAM_INFO_V2. Before
       sm_90 it also moves them in the bank, which would need other code. */
    SMALL_PARAMETER_LIMIT = 4352,

    /* The words of KPARAM_INFO and its V2: 0, the ordinal and offset, then a description. */
    INFO_PLACE = 1,
    INFO_DESCRIPTION = 2,
    INFO_WORDS = 3,
    /* The description in KPARAM_INFO. In V2 the size is the low half and the pointee the high. */
    V1_POINTEE_MASK = 0xfff, /* a pointer's alignment and address space */
    V1_IN_BANK = 0x1f000,
    V1_SIZE_SHIFT = 18,
};

struct addition {
    const struct function *kernel;
    uint32_t offset;
    uint32_t size;
    uint32_t total;
    bool is_large;
};

uint32_t cubin_next_parameter_offset(const struct cubin_function *kernel)
{
    return (uint32_t)round_up(kernel->parameter_size, PARAMETER_ALIGNMENT);
}

static bool describes_parameter(const struct attribute *attribute)
{
    return attribute->id == EIATTR_KPARAM_INFO || attribute->id == EIATTR_KPARAM_INFO_V2;
}

static void append_new_info(struct buffer *records, const struct addition *addition)
{
    uint32_t words[INFO_WORDS] = {
        [INFO_PLACE] = addition->kernel->view.parameter_count | addition->offset << 16,
        [INFO_DESCRIPTION] =
            addition->is_large ? addition->size : addition->size << V1_SIZE_SHIFT | V1_IN_BANK,
    };
    attributes_append_words(records,
                            addition->is_large ? EIATTR_KPARAM_INFO_V2 : EIATTR_KPARAM_INFO, words,
                            INFO_WORDS);
}

static void append_as_v2(struct buffer *records, const struct attribute *info)
{
    uint32_t description = attribute_word(info, INFO_DESCRIPTION);
    uint32_t words[INFO_WORDS] = {
        attribute_word(info, 0),
        attribute_word(info, INFO_PLACE),
        description >> V1_SIZE_SHIFT | (description & V1_POINTEE_MASK) << 16,
    };
    attributes_append_words(records, EIATTR_KPARAM_INFO_V2, words, INFO_WORDS);
}

static void append_total(struct buffer *records, const struct addition *addition)
{
    attributes_append_value(records, EIATTR_CBANK_PARAM_SIZE, (uint16_t)addition->total);
}

static void append_bank(struct buffer *records, const struct addition *addition, uint32_t symbol)
{
    uint32_t words[] = {symbol, addition->kernel->view.parameter_base | addition->total << 16};
    attributes_append_words(records, EIATTR_PARAM_CBANK, words, COUNT_OF(words));
}

static void append_updated(struct buffer *records, const struct addition *addition,
                           const struct attribute *attribute)
{
    if (attribute->id == EIATTR_KPARAM_INFO && addition->is_large)
        append_as_v2(records, attribute);
    else if (attribute->id == EIATTR_CBANK_PARAM_SIZE)
        append_total(records, addition);
    else if (attribute->id == EIATTR_PARAM_CBANK)
        append_bank(records, addition, attribute_word(attribute, 0));
    else
        buffer_append(records, attribute->record, attribute->size);
}

/* ptxas lists parameters from the last to the first, and nvlink the other way round. */
static void extend_list(struct buffer *records, const struct buffer *old,
                        const struct addition *addition)
{
    uint32_t count = addition->kernel->view.parameter_count;
    uint32_t seen = 0;
    bool is_descending = false;
    struct attribute attribute = {0};
    while (attributes_next(old->data, old->size, &attribute)) {
        if (describes_parameter(&attribute) && seen++ == 0) {
            is_descending = (attribute_word(&attribute, INFO_PLACE) & 0xffff) == count - 1;
            if (is_descending)
                append_new_info(records, addition);
        }
        append_updated(records, addition, &attribute);
        if (describes_parameter(&attribute) && seen == count && !is_descending)
            append_new_info(records, addition);
    }
}

/* ptxas describes parameters after the API version, and their bank ahead of the workarounds. */
static void start_list(struct buffer *records, const struct buffer *old,
                       const struct addition *addition)
{
    size_t info_at = 0;
    size_t bank_at = old->size;
    struct attribute attribute = {0};
    while (attributes_next(old->data, old->size, &attribute)) {
        if (attribute.id == EIATTR_CUDA_API_VERSION)
            info_at = attribute.offset + attribute.size;
        else if (attribute.id == EIATTR_SW_WAR)
            bank_at = attribute.offset;
    }
    bank_at = max_u64(bank_at, info_at);

    buffer_append(records, old->data, info_at);
    append_new_info(records, addition);
    buffer_append(records, old->data + info_at, bank_at - info_at);
    append_total(records, addition);
    append_bank(records, addition, addition->kernel->bank_symbol);
    buffer_append(records, old->data + bank_at, old->size - bank_at);
}

static bool check_kernel(const struct function *kernel, struct error *err)
{
    const struct cubin_function *view = &kernel->view;
    if (!view->is_kernel)
        return fail(err, "only a kernel can take a further parameter");
    if (view->has_bound_resources)
        return fail(err, "the handles of texture or surface references follow the parameters");
    if (!kernel->attributes || !kernel->bank ||
        (view->parameter_count == 0 && !kernel->bank_symbol))
        return fail(err,
                    "the kernel lacks its attributes, its constant bank 0 or the bank's symbol");
    if ((view->parameter_count == 0) != (view->parameter_size == 0) ||
        view->parameter_count > PARAMETER_LIMIT || view->parameter_base > UINT16_MAX)
        return fail(err, "%u parameters in %u bytes at 0x%x make no sense", view->parameter_count,
                    view->parameter_size, view->parameter_base);
    if (kernel->bank->file_size != view->parameter_base + view->parameter_size)
        return fail(err, "section %s does not end with the parameters", kernel->bank->name);
    return true;
}

static bool plan_addition(const struct cubin *cubin, const struct function *kernel, uint32_t size,
                          struct addition *addition, struct error *err)
{
    uint32_t offset = cubin_next_parameter_offset(&kernel->view);
    uint64_t total = (uint64_t)offset + size;
    bool must_stay_small =
        cubin_sm(cubin) < 90 && kernel->view.parameter_size <= SMALL_PARAMETER_LIMIT;
    unsigned limit = must_stay_small ? SMALL_PARAMETER_LIMIT : PARAMETER_LIMIT;
    if (size == 0)
        return fail(err, "a parameter cannot be empty");
    if (total > limit)
        return fail(err, "the parameters would take %" PRIu64 " bytes, and the limit is %u", total,
                    limit);
    *addition =
        (struct addition){kernel, offset, size, (uint32_t)total, total > SMALL_PARAMETER_LIMIT};
    return true;
}

static void extend_bank(const struct cubin_edit *edit, const struct addition *addition,
                        struct buffer *bank)
{
    edit_copy_section(edit, addition->kernel->bank, bank);
    size_t growth = addition->total - addition->kernel->view.parameter_size;
    char *end = buffer_reserve(bank, growth);
    if (end) {
        memset(end, 0, growth);
        bank->size += growth;
    }
}

bool cubin_edit_add_parameter(struct cubin_edit *edit, const struct cubin_function *kernel,
                              uint32_t size, struct error *err)
{
    const struct function *parsed = (const struct function *)kernel;
    struct function_change *change = change_of(edit, parsed);
    if (change->has_new_parameter)
        return fail(err, "the kernel has been given a parameter already");
    struct addition addition;
    if (!check_kernel(parsed, err) || !plan_addition(edit->cubin, parsed, size, &addition, err))
        return false;

    struct buffer old = {0};
    struct buffer records = {0};
    struct buffer bank = {0};
    edit_copy_section(edit, parsed->attributes, &old);
    if (kernel->parameter_count > 0)
        extend_list(&records, &old, &addition);
    else if (!old.failed)
        start_list(&records, &old, &addition);
    extend_bank(edit, &addition, &bank);

    change->has_new_parameter = !old.failed && !records.failed && !bank.failed;
    if (change->has_new_parameter) {
        edit_set_section(edit, parsed->attributes, &records);
        edit_set_section(edit, parsed->bank, &bank);
    }
    buffer_free(&old);
    buffer_free(&records);
    buffer_free(&bank);
    return change->has_new_parameter || fail_memory(err);
}
