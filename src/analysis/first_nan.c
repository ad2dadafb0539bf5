/* The instructions that make a NaN from inputs that have none, or an infinity from finite ones.
   They are errors if such a number is then stored. */
#include "analysis/analysis.h"
#include "analysis/nan_stores.h"
#include "base/util.h"
#include "code/decoded.h"
#include "code/operands.h"
#include "sass/arithmetic.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum birth_kind {
    BIRTH_NONE,
    BIRTH_MASK, /* these two do no harm */
    BIRTH_DISCARDED,
    BIRTH_INFINITY,
    BIRTH_NAN,
};

struct origin {
    uint32_t opcode_id;
    enum birth_kind kind;
};

/* The first birth in the lowest warp. */
struct birth {
    struct witness witness;
    struct float_result operands;
    double result;
    double inputs[FLOAT_MAX_INPUTS];
};

struct births {
    uint64_t count;
    uint64_t first_in_warps;
    bool leads_to_nan; /* it is the first in a warp that stores one */
    enum escape escape;
    struct birth example;
};

struct culprit {
    uint32_t warp;
    struct origin of_infinity;
    struct origin of_nan;
};

struct search {
    const struct trace_launch *launch;
    struct decoded code;
    struct dictionary origins; /* to struct births */
    struct dictionary warps;   /* to struct culprit */
    struct nan_stores stores;
    bool has_mask;
    bool has_nan; /* these three are of what leaves the kernel */
    enum escape escape;
    size_t affected_warps;
    bool failed;
};

static void *nan_start(const struct trace_launch *launch)
{
    struct search *search = malloc(sizeof *search);
    if (!search)
        return NULL;
    *search = (struct search){launch, .origins.item_size = sizeof(struct births),
                              .warps.item_size = sizeof(struct culprit)};
    decoded_init(&search->code, launch->kernel);
    nan_stores_init(&search->stores, launch);
    return search;
}

/* The result's registers come first in the record, and the exponent is in the last of them. */
static uint32_t result_word(const struct record *record, struct float_operand output, unsigned lane)
{
    return record->registers.values[output.format == FLOAT_64][lane];
}

static enum float_class class_born(const struct record *record, const struct float_result *result,
                                   bool is_choice, unsigned lane)
{
    enum float_class class =
        float_classify(result->output.format, result_word(record, result->output, lane));
    if (class == FLOAT_INFINITE && result->expects_infinity)
        return FLOAT_FINITE;
    for (unsigned i = 0; i < result->input_count; i++) {
        struct float_operand input = result->inputs[i];
        enum float_class given =
            float_classify(input.format, operand_value(&record->registers, input.reg, lane));
        if (given == class || (given > class && !is_choice))
            return FLOAT_FINITE;
    }
    return class;
}

static struct birth birth_of(const struct record *record, const struct float_result *result,
                             unsigned lane)
{
    struct birth birth = {witness_of(record, lane), .operands = *result};
    birth.result = float_value(result->output.format, result_word(record, result->output, lane),
                               record->registers.values[0][lane]);
    for (unsigned i = 0; i < result->input_count; i++) {
        struct float_operand input = result->inputs[i];
        birth.inputs[i] =
            float_value(input.format, operand_value(&record->registers, input.reg, lane),
                        operand_value(&record->registers, input.reg - 1, lane));
    }
    return birth;
}

/* The numbers that programs write for minus infinity, and two of the first added up. */
static bool is_near_a_mask(double value)
{
    static const double masks[] = {65504, 2 * 65504, 1e9, 1e10, 1e20, 1e30, FLT_MAX, DBL_MAX};
    bool is_near = false;
    for (size_t i = 0; i < COUNT_OF(masks); i++)
        is_near |= value / masks[i] > -1.01 && value / masks[i] < -0.99;
    return is_near;
}

static bool is_mask(const struct birth *birth)
{
    bool has_mask = false;
    for (unsigned i = 0; i < birth->operands.input_count; i++)
        has_mask |= is_near_a_mask(birth->inputs[i]);
    return has_mask && birth->result < 0;
}

static bool is_discarded(struct search *search, uint32_t opcode_id)
{
    bool is_tested = false;
    for (int offset = -ROOT_TEST_DISTANCE; offset <= ROOT_TEST_DISTANCE; offset++)
        is_tested |= sass_tests_root_range(decoded_at(&search->code, opcode_id + (uint32_t)offset),
                                           decoded_at(&search->code, opcode_id));
    return is_tested;
}

static enum birth_kind kind_of(struct search *search, uint32_t opcode_id, const struct birth *birth)
{
    if (isnan(birth->result))
        return BIRTH_NAN;
    if (is_mask(birth))
        return BIRTH_MASK;
    return is_discarded(search, opcode_id) ? BIRTH_DISCARDED : BIRTH_INFINITY;
}

static bool has_infinite_input(const struct birth *birth)
{
    bool has_one = false;
    for (unsigned i = 0; i < birth->operands.input_count; i++)
        has_one |= isinf(birth->inputs[i]) != 0;
    return has_one;
}

/* A warp's first infinity is to blame for its first NaN only if that came from an infinity. */
static void note_culprit(struct search *search, struct origin origin, const struct birth *birth)
{
    struct culprit *culprit = dictionary_add(&search->warps, KEY_OF(birth->witness.warp));
    search->failed |= !culprit;
    if (!culprit)
        return;
    culprit->warp = birth->witness.warp;
    bool has_infinity = culprit->of_infinity.kind != BIRTH_NONE;
    if (origin.kind == BIRTH_INFINITY && !has_infinity)
        culprit->of_infinity = origin;
    if (origin.kind == BIRTH_NAN && culprit->of_nan.kind == BIRTH_NONE)
        culprit->of_nan = has_infinity && has_infinite_input(birth) ? culprit->of_infinity : origin;
}

static void add_result(struct search *search, const struct record *record,
                       const struct float_result *result, unsigned lane)
{
    bool is_choice = decoded_at(&search->code, record->opcode_id)->op == OP_FSEL;
    if (class_born(record, result, is_choice, lane) == FLOAT_FINITE)
        return;
    struct birth birth = birth_of(record, result, lane);
    /* The number that a choice passes over is not an operand of the function that makes it. */
    if (is_choice)
        birth.operands.input_count = 0;
    struct origin origin = {record->opcode_id, kind_of(search, record->opcode_id, &birth)};
    search->has_mask |= origin.kind == BIRTH_MASK;
    struct births *births = dictionary_add(&search->origins, KEY_OF(origin));
    search->failed |= !births;
    if (!births)
        return;
    if (births->count++ == 0 || record->warp < births->example.witness.warp)
        births->example = birth;
    if (origin.kind >= BIRTH_INFINITY)
        note_culprit(search, origin, &birth);
}

static void nan_add(void *state, const struct record *record)
{
    struct search *search = state;
    if (record->type == MODE_NAN_STORE)
        nan_stores_add(&search->stores, record);
    if (record->type != MODE_NAN)
        return;
    struct float_result results[FLOAT_MAX_RESULTS];
    unsigned count = sass_float_results(decoded_at(&search->code, record->opcode_id), results);
    FOR_EACH_LANE (lane, record->active_mask) {
        for (unsigned i = 0; i < count; i++)
            add_result(search, record, &results[i], lane);
    }
}

/* As text in the JSON too, which has no NaN. */
static void describe_number(struct float_operand operand, double value, const char *key,
                            struct finding *finding)
{
    bool is_uniform = reg_is_uniform(operand.reg), is_double = operand.format == FLOAT_64;
    bool is_high = operand.format == FLOAT_16_HIGH || operand.format == BFLOAT_16_HIGH;
    bool is_low = operand.format == FLOAT_16_LOW || operand.format == BFLOAT_16_LOW;
    char name[16], number[32];
    snprintf(name, sizeof name, "%s%d%s", is_uniform ? "UR" : "R",
             operand.reg - is_double - (is_uniform ? REG_UR0 : 0),
             is_high  ? ".H1"
             : is_low ? ".H0"
                      : "");
    snprintf(number, sizeof number, "%.*g", is_double ? DBL_DECIMAL_DIG : FLT_DECIMAL_DIG,
             isnan(value) ? NAN : value);
    buffer_printf(&finding->message, "%s = %s", name, number);
    json_open_object(&finding->facts, key);
    json_put_string(&finding->facts, "register", name);
    json_put_string(&finding->facts, "value", number);
    json_close_object(&finding->facts);
}

static void describe_birth(const struct search *search, const struct birth *birth,
                           struct finding *finding)
{
    witness_describe(&birth->witness, search->launch, finding);
    buffer_puts(&finding->message, ": ");
    describe_number(birth->operands.output, birth->result, "result", finding);
    json_open_array(&finding->facts, "inputs");
    for (unsigned i = 0; i < birth->operands.input_count; i++) {
        buffer_puts(&finding->message, i == 0 ? ", from " : " and ");
        describe_number(birth->operands.inputs[i], birth->inputs[i], NULL, finding);
    }
    buffer_putc(&finding->message, '.');
    json_close_array(&finding->facts);
}

/* Whether one that is to blame is of the same kind and operation, as in an unrolled loop. */
static bool repeats_a_culprit(struct search *search, struct origin origin)
{
    bool repeats = false;
    for (size_t i = 0; i < search->origins.count; i++) {
        struct origin other;
        dictionary_copy_key(&search->origins, i, &other);
        const struct births *births = dictionary_item(&search->origins, i);
        repeats |= births->escape == ESCAPE_SURE && other.kind == origin.kind &&
                   decoded_at(&search->code, other.opcode_id)->op ==
                       decoded_at(&search->code, origin.opcode_id)->op;
    }
    return repeats;
}

/* Where a launch stores a NaN, the infinities that lead to none must not come ahead of it. */
static enum severity severity_of(struct search *search, struct origin origin,
                                 const struct births *births)
{
    if (origin.kind < BIRTH_INFINITY || search->escape == ESCAPE_NONE ||
        (births->first_in_warps == 0 && repeats_a_culprit(search, origin)))
        return SEVERITY_NOTE;
    bool is_to_blame = search->has_nan ? births->leads_to_nan : births->first_in_warps > 0;
    return is_to_blame && births->escape == ESCAPE_SURE ? SEVERITY_ERROR : SEVERITY_WARNING;
}

static void report_origin(struct search *search, struct origin origin, const struct births *births,
                          struct findings *findings)
{
    static const struct {
        const char *kind;
        const char *what;
    } wording[] = {
        [BIRTH_MASK] = {"mask", "minus infinity from a number that stands for it, as in a mask"},
        [BIRTH_DISCARDED] = {"discarded", "an infinity that a square root then discards"},
        [BIRTH_INFINITY] = {"infinity", "an infinity from finite inputs"},
        [BIRTH_NAN] = {"nan", "a NaN from inputs that have none"},
    };
    enum severity severity = severity_of(search, origin, births);
    struct finding *finding = findings_add(findings, wording[origin.kind].kind, severity,
                                           origin.opcode_id, births->first_in_warps);
    json_put_unsigned(&finding->facts, "results", births->count);
    json_put_unsigned(&finding->facts, "first_in_warps", births->first_in_warps);
    /* No instruction here made that infinity, or it would be to blame. */
    if (origin.kind == BIRTH_NAN && births->leads_to_nan && has_infinite_input(&births->example) &&
        !births->example.operands.expects_infinity)
        json_put_bool(&finding->facts, FINDING_MAY_BE_PASSED_ON, true);
    buffer_printf(&finding->message, "It makes %s, %" PRIu64 " time%s.", wording[origin.kind].what,
                  births->count, plural_s(births->count));
    if (births->first_in_warps > 0)
        buffer_printf(&finding->message, " It is the first to go wrong in %" PRIu64 " warp%s.",
                      births->first_in_warps, plural_s(births->first_in_warps));
    else if (origin.kind >= BIRTH_INFINITY && search->escape == ESCAPE_NONE)
        buffer_puts(&finding->message, " None is stored.");
    else if (origin.kind == BIRTH_NAN)
        buffer_puts(&finding->message, " Something else goes wrong before it.");
    describe_birth(search, &births->example, finding);
}

/* Every birth counts where the trace may not show what is stored. */
static void count_culprits(struct search *search, bool sees_stores)
{
    for (size_t i = 0; i < search->warps.count; i++) {
        const struct culprit *culprit = dictionary_item(&search->warps, i);
        struct escapes escapes = sees_stores ? nan_stores_escapes(&search->stores, culprit->warp)
                                             : (struct escapes){ESCAPE_SURE, ESCAPE_SURE};
        enum escape nan = culprit->of_nan.kind ? escapes.nan : ESCAPE_NONE;
        enum escape infinity = culprit->of_infinity.kind ? escapes.infinity : ESCAPE_NONE;
        enum escape escape = (enum escape)max_u64(nan, infinity);
        if (escape == ESCAPE_NONE)
            continue;
        struct origin origin = nan == escape ? culprit->of_nan : culprit->of_infinity;
        struct births *births = dictionary_find(&search->origins, KEY_OF(origin));
        births->first_in_warps++;
        births->leads_to_nan |= nan == ESCAPE_SURE;
        births->escape = (enum escape)max_u64(births->escape, escape);
        search->has_nan |= nan == ESCAPE_SURE;
        search->escape = (enum escape)max_u64(search->escape, escape);
        search->affected_warps++;
    }
}

/* Blackwell's packed, mixed and uniform arithmetic. */
static bool is_untested(const struct sass_insn *insn)
{
    static const bool untested[OP_COUNT] = {
        [OP_FADD2] = true,  [OP_FMUL2] = true,  [OP_FFMA2] = true, [OP_FHADD] = true,
        [OP_FHFMA] = true,  [OP_UFADD] = true,  [OP_UFMUL] = true, [OP_UFFMA] = true,
        [OP_UFHADD] = true, [OP_UFHFMA] = true, [OP_UF2F] = true,  [OP_UF2FP] = true,
    };
    return untested[insn->op];
}

static bool nan_finish(void *state, const struct launch_end *end, struct report *report,
                       struct error *err)
{
    struct search *search = state;
    struct findings *findings = &report->findings;
    findings_add_unmodelled(findings, kernel_find(search->launch->kernel, is_untested),
                            "The results of this kind of instruction are not tested, so a NaN may "
                            "begin here unseen.");
    count_culprits(search, search->warps.count > 0 && end->stop.kind == STOP_NONE &&
                               nan_stores_are_traced(search->launch->kernel));
    if (search->escape != ESCAPE_SURE)
        nan_stores_report(&search->stores, search->has_mask, findings);
    for (size_t i = 0; i < search->origins.count; i++) {
        struct origin origin;
        dictionary_copy_key(&search->origins, i, &origin);
        report_origin(search, origin, dictionary_item(&search->origins, i), findings);
    }
    json_put_unsigned(&findings->facts, "affected_warps", search->affected_warps);
    buffer_printf(&findings->summary, "Warps that make a NaN or a suspect infinity: %zu.\n",
                  search->affected_warps);
    return !(search->failed || search->stores.failed) || fail_memory(err);
}

static void nan_free(void *state)
{
    struct search *search = state;
    dictionary_free(&search->origins);
    dictionary_free(&search->warps);
    nan_stores_free(&search->stores);
    decoded_free(&search->code);
    free(search);
}

const struct analysis first_nan_analysis = {
    .needs = {.extra_modes = BIT(MODE_NAN) | BIT(MODE_NAN_STORE),
              .optional_modes = BIT(MODE_NAN_STORE)},
    .command =
        {
            .name = "first-nan",
            .summary = "Find the instructions where NaNs and infinities are born",
            .description = "Needs a trace of `cutracer trace -a first_nan`.",
            .example_purpose = "See the operands that overflowed",
            .example = "cutracer analyze first-nan kernel.cutrace",
        },
    .report = REPORT_FINDINGS,
    .file_suffix = "_first_nan.json",
    .start = nan_start,
    .add = nan_add,
    .finish = nan_finish,
    .free = nan_free,
};
