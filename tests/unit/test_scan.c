#include "../support/json_c_oracle.h"
#include "../support/random_trace.h"

#include <inttypes.h>
#include <regex.h>
#include <setjmp.h>
#include <stdarg.h>

#undef fail
#include <cmocka.h>

enum {
    SEEDS = 3000,
};

struct generator {
    uint64_t state;
    bool has_spaces;
    struct buffer text;
};

static size_t below(struct generator *generator, size_t bound)
{
    return random_next(&generator->state) % bound;
}

#define PUT_ONE_OF(generator, list)                                                                \
    buffer_puts(&(generator)->text, (list)[below(generator, COUNT_OF(list))])

static void put_token(struct generator *generator, char token)
{
    static const char *const spaces[] = {"", "", " ", "\t", " \r "};
    if (generator->has_spaces)
        PUT_ONE_OF(generator, spaces);
    buffer_putc(&generator->text, token);
    if (generator->has_spaces)
        PUT_ONE_OF(generator, spaces);
}

static void put_string(struct generator *generator)
{
    static const char *const pieces[] = {
        "a",    "warp",    " ",       "LDG.E R5, desc[UR6][R2.64] ;",
        "{[,:", "]}",      "é",       "😀",
        "\\\"", "\\\\",    "\\/",     "\\n\\t\\b\\f\\r",
        "\x7f", "\\u0041", "\\u001F", "\\u0022\\u005c",
        "0",    "\\u20ac", "\\u00e9", "\\ud83d\\uDE00",
    };
    buffer_putc(&generator->text, '"');
    for (size_t count = below(generator, 5); count > 0; count--)
        PUT_ONE_OF(generator, pieces);
    buffer_putc(&generator->text, '"');
}

static void put_whole_number(struct generator *generator)
{
    size_t shift = below(generator, 80);
    uint64_t number = shift < 64 ? random_next(&generator->state) >> shift : 0;
    buffer_printf(&generator->text, "%" PRIu64, shift == 79 ? UINT64_MAX : number);
}

static void put_value(struct generator *generator, int depth);

static void put_container(struct generator *generator, char opening, int depth)
{
    bool holds_numbers = opening == '[' && below(generator, 2);
    size_t count = below(generator, holds_numbers ? 40 : 6);
    put_token(generator, opening);
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            put_token(generator, ',');
        if (opening == '{') {
            put_string(generator);
            put_token(generator, ':');
        }
        if (holds_numbers)
            put_whole_number(generator);
        else
            put_value(generator, depth + 1);
    }
    put_token(generator, opening == '{' ? '}' : ']');
}

static void put_value(struct generator *generator, int depth)
{
    static const char *const others[] = {"true", "false", "null", "-7", "0.5", "-1.25e+3", "2E-2"};
    size_t kind = below(generator, depth < 4 ? 6 : 3);
    if (kind == 0)
        put_string(generator);
    else if (kind == 1)
        put_whole_number(generator);
    else if (kind == 2)
        PUT_ONE_OF(generator, others);
    else
        put_container(generator, kind == 3 ? '{' : '[', depth);
}

static struct generator generate(uint64_t seed)
{
    struct generator generator = {.state = seed, .has_spaces = seed % 3 == 0};
    put_container(&generator, '{', 1);
    return generator;
}

static struct span text_of(const struct generator *generator)
{
    return (struct span){generator->text.data, generator->text.size};
}

static void sound_lines_give_what_json_c_gives(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct generator line = generate(seed);
        struct verdict verdict = oracle_judge(text_of(&line));
        if (verdict.fault.cause || !verdict.agree)
            fail_msg("seed %" PRIu64 ": %s", seed, buffer_string(&line.text));
        buffer_free(&line.text);
    }
}

/* Even when strict, json-c takes 1., 01, raw tabs in strings, and more. JSON does not. */
static bool json_c_is_known_to_be_lax(struct span text, struct scan_fault fault)
{
    const char *at = text.text + fault.column - 1;
    bool follows_number = fault.column > 1 && is_digit(at[-1]) && !fault.at_end;
    return strstr(fault.cause, "digit") || strstr(fault.cause, "control") ||
           (follows_number && (is_digit(*at) || *at == '-'));
}

static void damaged_lines_get_json_c_s_verdict(void **state)
{
    (void)state;
    static const char bytes[] = "{}[]\",:\\ 019.e-tu";
    size_t refused = 0;
    for (uint64_t seed = 0; seed < 10 * SEEDS; seed++) {
        struct generator line = generate(seed);
        line.text.data[below(&line, line.text.size)] = bytes[below(&line, sizeof bytes - 1)];
        struct verdict verdict = oracle_judge(text_of(&line));
        if (!verdict.agree || (verdict.fault.cause && verdict.json_c_accepts &&
                               !json_c_is_known_to_be_lax(text_of(&line), verdict.fault)))
            fail_msg("seed %" PRIu64 ": %s", seed, buffer_string(&line.text));
        refused += verdict.fault.cause != NULL;
        buffer_free(&line.text);
    }
    assert_in_range(refused, SEEDS, 9 * SEEDS);
}

/* json-c's laxness hides just the faults that the 32-byte path must find. */
static void number_arrays_follow_the_grammar(void **state)
{
    (void)state;
    static const char *const pieces[] = {"1", "7,", "10,", "0,", "4294967295,", "90", "3,"};
    static const char *const faults[] = {"", ",", "0", "00,"};
    regex_t grammar;
    assert_int_equal(regcomp(&grammar, "^\\{\"a\":\\[((0|[1-9][0-9]*)(,(0|[1-9][0-9]*))*)?]}$",
                             REG_EXTENDED | REG_NOSUB),
                     0);
    for (uint64_t seed = 0; seed < 3 * SEEDS; seed++) {
        struct generator line = {.state = seed};
        buffer_puts(&line.text, "{\"a\":[");
        for (int half = 0; half < 2; half++) {
            for (size_t count = below(&line, 24); count > 0; count--)
                PUT_ONE_OF(&line, pieces);
            PUT_ONE_OF(&line, faults);
        }
        buffer_puts(&line.text, "]}");
        bool is_sound = regexec(&grammar, buffer_string(&line.text), 0, NULL, 0) == 0;
        if (is_sound != !oracle_judge(text_of(&line)).fault.cause)
            fail_msg("seed %" PRIu64 ": %s", seed, buffer_string(&line.text));
        buffer_free(&line.text);
    }
    regfree(&grammar);
}

static void every_prefix_is_seen_as_cut_off(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 60; seed++) {
        struct generator line = generate(seed);
        struct span prefix = span_trim(text_of(&line));
        while (--prefix.size > 0) {
            if (!oracle_judge(prefix).fault.at_end)
                fail_msg("seed %" PRIu64 ": %.*s", seed, SPAN_ARGS(prefix));
        }
        buffer_free(&line.text);
    }
}

static void equal_values_become_equal_bytes(void **state)
{
    (void)state;
    struct buffer text = {0};
    buffer_puts(&text, " [ \"\\u0061\\/\\u000A\\u001B \\ud83d\\ude00\\udc00\" , { \"b\" : 1 } ] ");
    assert_true(scan_value(&text));
    assert_string_equal(buffer_string(&text), "[\"a/\\n\\u001b 😀\xef\xbf\xbd\",{\"b\":1}]");
    buffer_free(&text);
}

static void integers_are_exact_up_to_64_bits(void **state)
{
    (void)state;
    uint64_t number;
    assert_int_equal(
        value_unsigned_array(span_of("[18446744073709551615]"), UINT64_MAX, &number, 1), 1);
    assert_true(number == UINT64_MAX);
    assert_int_equal(
        value_unsigned_array(span_of("[18446744073709551616]"), UINT64_MAX, &number, 1), -1);
    assert_false(value_unsigned(span_of("18446744073709551616"), UINT64_MAX, &number));
    assert_false(value_hex(span_of("\"0x10000000000000000\""), UINT64_MAX, &number));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sound_lines_give_what_json_c_gives),
        cmocka_unit_test(damaged_lines_get_json_c_s_verdict),
        cmocka_unit_test(number_arrays_follow_the_grammar),
        cmocka_unit_test(every_prefix_is_seen_as_cut_off),
        cmocka_unit_test(equal_values_become_equal_bytes),
        cmocka_unit_test(integers_are_exact_up_to_64_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
