/* The instructions that make a NaN from inputs that have none, or an infinity from finite ones. */
#include "analysis/analysis.h"
#include "analysis/decoded.h"
#include "analysis/operands.h"
#include "base/dictionary.h"
#include "base/util.h"
#include "sass/arithmetic.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct origin {
    uint32_t opcode_id;
    enum float_class class;
};

/* The first birth in the lowest warp. */
struct birth {
    uint32_t warp;
    uint32_t cta[3];
    unsigned lane;
    struct float_result operands;
    double result;
    double inputs[FLOAT_MAX_INPUTS];
};

struct births {
    uint64_t count;
    uint64_t first_in_warps;
    struct birth example;
};

struct search {
    const struct trace_launch *launch;
    struct decoded code;
    struct dictionary origins; /* to struct births */
    struct dictionary warps;   /* to whether it has had a birth */
    bool failed;
};

static void *nan_start(const struct trace_launch *launch)
{
    struct search *search = malloc(sizeof *search);
    if (!search)
        return NULL;
    *search = (struct search){launch, .origins.item_size = sizeof(struct births),
                              .warps.item_size = sizeof(bool)};
    decoded_init(&search->code, launch->kernel);
    return search;
}

/* The result's registers come first in the record, and the exponent is in the last of them. */
static uint32_t result_word(const struct record *record, struct float_operand output, unsigned lane)
{
    return record->registers.values[output.format == FLOAT_64][lane];
}

static enum float_class class_born(const struct record *record, const struct float_result *result,
                                   unsigned lane)
{
    enum float_class class =
        float_classify(result->output.format, result_word(record, result->output, lane));
    for (unsigned i = 0; i < result->input_count; i++) {
        struct float_operand input = result->inputs[i];
        if (float_classify(input.format, operand_value(record, input.reg, lane)) >= class)
            return FLOAT_FINITE;
    }
    return class;
}

static struct birth birth_of(const struct record *record, const struct float_result *result,
                             unsigned lane)
{
    struct birth birth = {record->warp, .lane = lane, .operands = *result};
    memcpy(birth.cta, record->cta, sizeof birth.cta);
    birth.result = float_value(result->output.format, result_word(record, result->output, lane),
                               record->registers.values[0][lane]);
    for (unsigned i = 0; i < result->input_count; i++) {
        struct float_operand input = result->inputs[i];
        birth.inputs[i] = float_value(input.format, operand_value(record, input.reg, lane),
                                      operand_value(record, input.reg - 1, lane));
    }
    return birth;
}

static void add_result(struct search *search, const struct record *record,
                       const struct float_result *result, unsigned lane)
{
    struct origin origin = {record->opcode_id, class_born(record, result, lane)};
    if (origin.class == FLOAT_FINITE)
        return;
    struct births *births = dictionary_add(&search->origins, KEY_OF(origin));
    bool *had_one = dictionary_add(&search->warps, KEY_OF(record->warp));
    if (!births || !had_one) {
        search->failed = true;
        return;
    }
    if (births->count++ == 0 || record->warp < births->example.warp)
        births->example = birth_of(record, result, lane);
    births->first_in_warps += !*had_one;
    *had_one = true;
}

static void nan_add(void *state, const struct record *record)
{
    struct search *search = state;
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
static void describe_number(struct float_operand operand, double value, struct buffer *text,
                            struct buffer *json)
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
    buffer_printf(text, "%s = %s", name, number);
    buffer_printf(json, "%s{\"register\":\"%s\",\"value\":\"%s\"}", json->size ? "," : "", name,
                  number);
}

static void describe_birth(const struct search *search, const struct birth *birth,
                           struct finding *finding)
{
    uint32_t warps = (uint32_t)max_u64(launch_warps_per_cta(search->launch), 1);
    uint32_t thread = birth->warp % warps * WARP_LANES + birth->lane;
    const uint32_t *cta = birth->cta;
    fact_json(&finding->facts, "cta", "[%u,%u,%u]", cta[0], cta[1], cta[2]);
    fact_number(&finding->facts, "thread", thread);
    buffer_printf(&finding->message, "\nIn thread %u of block (%u, %u, %u): ", thread, cta[0],
                  cta[1], cta[2]);

    struct buffer result = {0}, inputs = {0};
    describe_number(birth->operands.output, birth->result, &finding->message, &result);
    fact_json(&finding->facts, "result", "%s", buffer_string(&result));
    finding->facts.failed |= result.failed;
    buffer_free(&result);
    for (unsigned i = 0; i < birth->operands.input_count; i++) {
        buffer_puts(&finding->message, i == 0 ? ", from " : " and ");
        describe_number(birth->operands.inputs[i], birth->inputs[i], &finding->message, &inputs);
    }
    buffer_putc(&finding->message, '.');
    fact_array(&finding->facts, "inputs", &inputs);
}

static void report_origin(const struct search *search, struct origin origin,
                          const struct births *births, struct findings *findings)
{
    bool is_nan = origin.class == FLOAT_NAN;
    enum severity severity = births->first_in_warps > 0 ? SEVERITY_ERROR : SEVERITY_WARNING;
    struct finding *finding = findings_add(findings, is_nan ? "nan" : "infinity", severity,
                                           origin.opcode_id, births->first_in_warps);
    fact_number(&finding->facts, "results", births->count);
    fact_number(&finding->facts, "first_in_warps", births->first_in_warps);
    buffer_printf(&finding->message, "It makes %s, %" PRIu64 " time%s. ",
                  is_nan ? "a NaN from inputs that have none" : "an infinity from finite inputs",
                  births->count, plural_s(births->count));
    if (births->first_in_warps > 0)
        buffer_printf(&finding->message, "It is the first to go wrong in %" PRIu64 " warp%s.",
                      births->first_in_warps, plural_s(births->first_in_warps));
    else
        buffer_puts(&finding->message, "Something else goes wrong before it.");
    describe_birth(search, &births->example, finding);
}

static void nan_conclude(void *state, bool is_whole, struct findings *findings)
{
    (void)is_whole;
    struct search *search = state;
    for (size_t i = 0; i < search->origins.count; i++) {
        struct origin origin;
        dictionary_copy_key(&search->origins, i, &origin);
        report_origin(search, origin, dictionary_item(&search->origins, i), findings);
    }
    fact_number(&findings->facts, "affected_warps", search->warps.count);
    buffer_printf(&findings->summary, "Warps that make a NaN or an infinity: %zu.\n",
                  search->warps.count);
    findings->failed |= search->failed;
    dictionary_free(&search->origins);
    dictionary_free(&search->warps);
    decoded_free(&search->code);
    free(search);
}

const struct analysis first_nan_analysis = {
    .name = "first_nan",
    .file_suffix = "_first_nan.json",
    .modes = BIT(MODE_NAN),
    .start = nan_start,
    .add = nan_add,
    .conclude = nan_conclude,
};
