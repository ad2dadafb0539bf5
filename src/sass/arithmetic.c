/* The bit positions were found by varying words under nvdisasm. */
#include "sass/arithmetic.h"

#include "sass/tables/form.h"

#define OPERAND_FORM SASS_FIELD(9, 3)
#define MUFU_TYPE SASS_FIELD(72, 2)
#define MUFU_FUNCTION SASS_FIELD(74, 4)
#define CONVERTS_TO SASS_FIELD(75, 3)
#define CONVERTS_FROM SASS_FIELD(84, 3)
#define ROUNDING SASS_FIELD(78, 2)
#define PRODUCT_SCALE SASS_FIELD(84, 3)
#define PACKS_TO SASS_FIELD(76, 3)
#define PACKS_TO_FAMILY SASS_FIELD(86, 3)
#define PACKS_OTHERWISE SASS_FIELD(85, 6)

enum {
    OPCODE_HFMA2_MMA = 0x35, /* which has no swizzles */
    BIT_HALF_TO_FLOAT = 78,
    BIT_BFLOAT = 85,
    BIT_PACKS_TO_SECOND = 76, /* of its family's two types */
    MUFU_RCP64H = 6,
    MUFU_RSQ64H = 7,
    /* Where the swizzle of each of the three source fields lies. */
    SWIZZLE_FIRST = 74,
    SWIZZLE_SECOND = 60,
    SWIZZLE_THIRD = 81,
    /* FFMA2 and its kin may swap the two floats of each source. */
    BIT_SWAPS_A = 81,
    BIT_SWAPS_B = 87,
    BIT_SWAPS_C = 84,
    /* FHADD and FHFMA have a bit for each source that is a half. */
    BIT_MIXED_BFLOAT = 82,
    BIT_FIRST_IS_HIGH = 83,
};

enum swizzle {
    SWIZZLE_NONE,
    SWIZZLE_FLOAT,
    SWIZZLE_LOW,
    SWIZZLE_HIGH,
};

enum converted_type {
    TYPE_HALF = 1,
    TYPE_FLOAT,
    TYPE_DOUBLE,
    TYPE_BFLOAT,
};

static struct float_operand operand_in(sass_reg first, enum float_format format)
{
    return (struct float_operand){(sass_reg)(first + (format == FLOAT_64)), format};
}

/* False for an immediate NaN, since a NaN is then what the program wants. */
static bool add_input(struct float_result *result, const struct sass_operand *operand,
                      enum float_format format)
{
    if (operand->kind == OPERAND_IMMEDIATE) {
        enum float_class class = float_classify(format, (uint32_t)operand->value);
        result->expects_infinity |= class == FLOAT_INFINITE;
        return class != FLOAT_NAN;
    }
    if (operand->kind == OPERAND_CONSTANT && operand->bank == 0 && operand->uniform >= REG_URZ) {
        result->parameter = (uint16_t)(operand->value + (format == FLOAT_64 ? 4 : 0));
        result->parameter_format = format;
    }
    if (operand->kind == OPERAND_REGISTER && operand->reg < REG_P0 &&
        !reg_is_constant(operand->reg) && result->input_count < FLOAT_MAX_INPUTS)
        result->inputs[result->input_count++] = operand_in(operand->reg, format);
    return true;
}

static unsigned describe_scalar(const struct sass_insn *insn, enum float_format to,
                                enum float_format from, struct float_result *result)
{
    *result = (struct float_result){.output = operand_in(insn->operands[0].reg, to)};
    for (unsigned i = 1; i < insn->operand_count; i++) {
        if (!add_input(result, &insn->operands[i], from))
            return 0;
    }
    return 1;
}

static enum float_format half_format(bool is_bfloat, bool is_high)
{
    if (is_bfloat)
        return is_high ? BFLOAT_16_HIGH : BFLOAT_16_LOW;
    return is_high ? FLOAT_16_HIGH : FLOAT_16_LOW;
}

static bool is_mma_fma(const struct sass_insn *insn)
{
    return sass_get(insn->word, SASS_FIELD(0, OPCODE_SOURCES_SHIFT)) == OPCODE_HFMA2_MMA;
}

static bool computes_in_bfloat(const struct sass_insn *insn)
{
    enum sass_generation first = insn->op == OP_HFMA2 && !is_mma_fma(insn) ? SM_80 : SM_90;
    return insn->arch->generation >= first && sass_bit(insn->word, BIT_BFLOAT);
}

/* In forms 2, 3 and 7 the last source has the second field, and the one before it the third. */
static enum swizzle swizzle_of(const struct sass_insn *insn, unsigned source)
{
    uint64_t form = sass_get(insn->word, OPERAND_FORM);
    bool is_swapped = insn->op == OP_HFMA2 && (form == 2 || form == 3 || form == 7);
    if (is_mma_fma(insn) || insn->operands[source].kind == OPERAND_IMMEDIATE)
        return SWIZZLE_NONE;
    uint8_t at = (source == 2) != is_swapped ? SWIZZLE_SECOND : SWIZZLE_THIRD;
    return (enum swizzle)sass_get(insn->word, SASS_FIELD(source == 1 ? SWIZZLE_FIRST : at, 2));
}

static bool describe_half(const struct sass_insn *insn, bool is_high, struct float_result *result)
{
    bool is_bfloat = computes_in_bfloat(insn);
    *result =
        (struct float_result){.output = {insn->operands[0].reg, half_format(is_bfloat, is_high)}};
    for (unsigned i = 1; i < insn->operand_count && i <= FLOAT_MAX_INPUTS; i++) {
        enum swizzle swizzle = swizzle_of(insn, i);
        bool reads_high = swizzle == SWIZZLE_NONE ? is_high : swizzle == SWIZZLE_HIGH;
        if (!add_input(result, &insn->operands[i],
                       swizzle == SWIZZLE_FLOAT ? FLOAT_32 : half_format(is_bfloat, reads_high)))
            return false;
    }
    return true;
}

static unsigned describe_halves(const struct sass_insn *insn, struct float_result *results)
{
    bool is_described = !sass_bit(insn->word, BIT_HALF_TO_FLOAT) &&
                        describe_half(insn, false, &results[0]) &&
                        describe_half(insn, true, &results[1]);
    return is_described ? 2 : 0;
}

static unsigned describe_pairs(const struct sass_insn *insn, struct float_result *results)
{
    const uint8_t swaps[] = {BIT_SWAPS_A, insn->op == OP_FADD2 ? BIT_SWAPS_C : BIT_SWAPS_B,
                             BIT_SWAPS_C};
    for (unsigned half = 0; half < 2; half++) {
        results[half] = (struct float_result){.output = {insn->operands[0].reg + half, FLOAT_32}};
        for (unsigned i = 1; i < insn->operand_count && i <= FLOAT_MAX_INPUTS; i++) {
            struct sass_operand source = insn->operands[i];
            if (source.width == 2 && !reg_is_constant(source.reg))
                source.reg += half ^ sass_bit(insn->word, swaps[i - 1]);
            if (!add_input(&results[half], &source, FLOAT_32))
                return 0;
        }
    }
    return 2;
}

/* The last source is a float, and the others are halves. */
static unsigned describe_mixed(const struct sass_insn *insn, struct float_result *result)
{
    bool is_bfloat = sass_bit(insn->word, BIT_MIXED_BFLOAT);
    unsigned last = insn->operand_count - 1U;
    *result = (struct float_result){.output = {insn->operands[0].reg, FLOAT_32}};
    for (unsigned i = 1; i < last; i++) {
        bool is_high = sass_bit(insn->word, BIT_FIRST_IS_HIGH + i - 1);
        add_input(result, &insn->operands[i], half_format(is_bfloat, is_high));
    }
    return add_input(result, &insn->operands[last], FLOAT_32);
}

/* Describes an F2FP only if it packs two floats as halves without saturation. The first source goes
   to the high half. */
static unsigned describe_packing(const struct sass_insn *insn, struct float_result *results)
{
    uint64_t type = sass_get(insn->word, PACKS_TO);
    if (type > 1 || sass_get(insn->word, PACKS_OTHERWISE) || insn->operand_count != 3)
        return 0;
    unsigned count = 0;
    for (unsigned source = 2; source >= 1; source--) {
        struct float_result *result = &results[count];
        *result = (struct float_result){
            .output = {insn->operands[0].reg, half_format(type, source == 1)}};
        count += add_input(result, &insn->operands[source], FLOAT_32) && result->input_count > 0;
    }
    return count;
}

static unsigned describe_narrowing(const struct sass_insn *insn, struct float_result *result)
{
    uint64_t to = sass_get(insn->word, CONVERTS_TO), from = sass_get(insn->word, CONVERTS_FROM);
    if ((from != TYPE_FLOAT && from != TYPE_DOUBLE) || to == TYPE_DOUBLE || to == from)
        return 0;
    return describe_scalar(insn,
                           to == TYPE_FLOAT ? FLOAT_32 : half_format(to == TYPE_BFLOAT, false),
                           from == TYPE_FLOAT ? FLOAT_32 : FLOAT_64, result);
}

static unsigned describe_function(const struct sass_insn *insn, struct float_result *result)
{
    uint64_t function = sass_get(insn->word, MUFU_FUNCTION);
    enum float_format format =
        function == MUFU_RCP64H || function == MUFU_RSQ64H ? FLOAT_64_HIGH : FLOAT_32;
    return sass_get(insn->word, MUFU_TYPE) ? 0 : describe_scalar(insn, format, format, result);
}

enum float_class sass_special_immediate(uint32_t value, enum float_format *format)
{
    uint32_t magnitude = value & INT32_MAX;
    *format = magnitude == 0x7ff00000 || magnitude == 0x7ff80000 ? FLOAT_64_HIGH : FLOAT_32;
    bool is_usual = *format == FLOAT_64_HIGH || magnitude == 0x7f800000 ||
                    magnitude == 0x7fc00000 || value == INT32_MAX;
    return is_usual ? float_classify(*format, value) : FLOAT_FINITE;
}

/* Library functions choose such a constant for an argument outside their domain. */
static unsigned describe_choice(const struct sass_insn *insn, struct float_result *result)
{
    const struct sass_operand *chosen = &insn->operands[2];
    enum float_format format;
    if (chosen->kind != OPERAND_IMMEDIATE ||
        sass_special_immediate((uint32_t)chosen->value, &format) == FLOAT_FINITE)
        return 0;
    *result = (struct float_result){.output = {insn->operands[0].reg, format}};
    return add_input(result, &insn->operands[1], format);
}

static unsigned describe(const struct sass_insn *insn, struct float_result *results)
{
    switch (insn->op) {
    case OP_FADD:
    case OP_FMUL:
    case OP_FFMA:
        return describe_scalar(insn, FLOAT_32, FLOAT_32, results);
    case OP_FADD2:
    case OP_FMUL2:
    case OP_FFMA2:
        return describe_pairs(insn, results);
    case OP_FHADD:
    case OP_FHFMA:
        return describe_mixed(insn, results);
    case OP_DADD:
    case OP_DMUL:
    case OP_DFMA:
        return describe_scalar(insn, FLOAT_64, FLOAT_64, results);
    case OP_HADD2:
    case OP_HMUL2:
    case OP_HFMA2:
        return describe_halves(insn, results);
    case OP_MUFU:
        return describe_function(insn, results);
    case OP_FSEL:
        return describe_choice(insn, results);
    case OP_F2FP:
        return describe_packing(insn, results);
    case OP_F2F:
        return describe_narrowing(insn, results);
    default:
        return 0;
    }
}

static bool reads_a_variable(const struct sass_insn *insn, const struct float_result *result)
{
    bool reads = result->input_count > 0 || insn->op == OP_FSEL;
    for (unsigned i = 1; i < insn->operand_count; i++)
        reads |= insn->operands[i].kind == OPERAND_CONSTANT;
    return reads;
}

unsigned sass_float_results(const struct sass_insn *insn,
                            struct float_result results[FLOAT_MAX_RESULTS])
{
    unsigned count = describe(insn, results);
    return count > 0 && insn->operands[0].reg != REG_RZ && reads_a_variable(insn, results) ? count
                                                                                           : 0;
}

/* Under rounding to nearest, 2^102 is too little to carry the largest float over. */
bool sass_keeps_class(const struct sass_insn *insn)
{
    enum {
        LEAST_NORMAL = 0x00800000,
        ONE = 0x3f800000,
        TWO_TO_102 = 0x72800000,
        UNSCALED = 4,
    };
    const struct sass_operand *second = &insn->operands[2];
    if (insn->op != OP_FADD && insn->op != OP_FMUL)
        return false;
    if (insn->op == OP_FADD && (insn->operands[1].reg == REG_RZ ||
                                (second->kind == OPERAND_REGISTER && second->reg == REG_RZ)))
        return true;
    uint32_t magnitude = (uint32_t)second->value & INT32_MAX;
    if (second->kind != OPERAND_IMMEDIATE)
        return false;
    if (insn->op == OP_FADD)
        return magnitude <= TWO_TO_102 && sass_get(insn->word, ROUNDING) == 0;
    return magnitude >= LEAST_NORMAL && magnitude <= ONE &&
           sass_get(insn->word, PRODUCT_SCALE) == UNSCALED;
}

static uint32_t packed_places(const struct sass_insn *insn)
{
    static const uint32_t places[8][2] = {
        {PLACES_OF_16, PLACES_OF_BFLOAT}, {0, PLACES_OF_32}, {PLACES_OF_E5M2, PLACES_OF_E4M3}};
    return places[sass_get(insn->word, PACKS_TO_FAMILY)][sass_bit(insn->word, BIT_PACKS_TO_SECOND)];
}

static uint32_t converted_places(const struct sass_insn *insn)
{
    static const uint32_t places[8] = {
        [TYPE_HALF] = PLACES_OF_16,
        [TYPE_FLOAT] = PLACES_OF_32,
        [TYPE_DOUBLE] = PLACES_OF_64,
        [TYPE_BFLOAT] = PLACES_OF_BFLOAT,
    };
    return places[sass_get(insn->word, CONVERTS_TO)];
}

uint32_t sass_float_places(const struct sass_insn *insn)
{
    enum {
        BIT_WGMMA_SUMS_FLOATS = 75,
        FLOAT_SUMS = 4, /* registers in a warp's MMA */
    };
    struct float_result results[FLOAT_MAX_RESULTS];
    switch (insn->op) {
    case OP_FADD:
    case OP_FMUL:
    case OP_FFMA:
    case OP_FADD2:
    case OP_FMUL2:
    case OP_FFMA2:
    case OP_FHADD:
    case OP_FHFMA:
    case OP_LDTM:
        return PLACES_OF_32;
    case OP_DADD:
    case OP_DMUL:
    case OP_DFMA:
    case OP_DMMA:
        return PLACES_OF_64;
    case OP_HADD2:
    case OP_HMUL2:
    case OP_HFMA2:
        if (sass_bit(insn->word, BIT_HALF_TO_FLOAT))
            return PLACES_OF_32;
        return computes_in_bfloat(insn) ? PLACES_OF_BFLOAT : PLACES_OF_16;
    case OP_HMMA:
    case OP_QMMA:
    case OP_OMMA:
        return insn->operands[0].width == FLOAT_SUMS ? PLACES_OF_32 : PLACES_OF_16;
    case OP_HGMMA:
    case OP_QGMMA:
        return sass_bit(insn->word, BIT_WGMMA_SUMS_FLOATS) ? PLACES_OF_32 : PLACES_OF_16;
    case OP_MUFU:
        if (!describe_function(insn, results))
            return 0;
        return results->output.format == FLOAT_32 ? PLACES_OF_32 : PLACES_OF_64;
    case OP_F2FP:
        return packed_places(insn);
    case OP_F2F:
        return converted_places(insn);
    default:
        return 0;
    }
}

bool sass_tests_root_range(const struct sass_insn *insn, const struct sass_insn *root)
{
    enum {
        ROOT_RANGE_BIAS = -0x0d000000,
    };
    bool adds_bias = false;
    for (unsigned i = 0; i < insn->operand_count; i++)
        adds_bias |= insn->operands[i].kind == OPERAND_IMMEDIATE &&
                     insn->operands[i].value == ROOT_RANGE_BIAS;
    return adds_bias && root->op == OP_MUFU && root->operands[1].kind == OPERAND_REGISTER &&
           regset_has(&insn->uses, root->operands[1].reg);
}
