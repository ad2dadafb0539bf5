/* Textures and surfaces. Their arguments fill two runs of registers, A and B, whose lengths follow
   from the modifiers. */
#include "sass/tables/shorthand.h"

enum {
    BIT_HANDLE_IN_REGISTER = 59,
    BIT_SCALAR = 60,
    BIT_ARRAY = 63,
    BIT_OFFSET = 76,
    BIT_PER_TEXEL_OFFSETS = 77,
    BIT_DEPTH_OR_SAMPLE = 78,
    BIT_CLAMP = 89,
    BLACKWELL_OFFSET = 56,
    BLACKWELL_SAMPLE = 77,
    BLACKWELL_LEVEL = 87,
    BLACKWELL_CLAMP = 88,
};

static unsigned at_least_one(unsigned count)
{
    return count ? count : 1;
}

static unsigned channels(struct sass_word word)
{
    return (unsigned)__builtin_popcountll(sass_get(word, SASS_FIELD(72, 4)));
}

static unsigned texel_registers(struct sass_word word)
{
    bool packs_halves = sass_get(word, SASS_FIELD(79, 2)) != 0;
    return packs_halves ? (channels(word) + 1) / 2 : channels(word);
}

/* Results fill one pair of registers and then another. Packed halves take one of each. */
static unsigned first_results(struct sass_word word)
{
    return texel_registers(word) == channels(word) && channels(word) >= 2 ? 2 : 1;
}

static unsigned last_results(struct sass_word word)
{
    return texel_registers(word) == 4 ? 2 : 1;
}

static unsigned first_answers(struct sass_word word)
{
    return channels(word) >= 2 ? 2 : 1;
}

static unsigned last_answers(struct sass_word word)
{
    return channels(word) == 4 ? 2 : 1;
}

static unsigned dimensions(struct sass_word word)
{
    static const uint8_t counts[] = {1, 2, 3, 3}; /* the last is a cube */
    return counts[sass_get(word, SASS_FIELD(61, 2))];
}

static unsigned coordinates(struct sass_word word)
{
    return dimensions(word) + sass_bit(word, BIT_ARRAY);
}

static unsigned handles(struct sass_word word)
{
    return !sass_bit(word, OPCODE_HIGH_BIT) && sass_bit(word, BIT_HANDLE_IN_REGISTER);
}

static unsigned options(struct sass_word word)
{
    return handles(word) + sass_bit(word, BIT_OFFSET) + sass_bit(word, BIT_DEPTH_OR_SAMPLE);
}

/* A bias or a level takes a register. */
static unsigned levels(struct sass_word word)
{
    static const uint8_t counts[] = {0, 0, 1, 1, 0, 1, 0, 0};
    return counts[sass_get(word, SASS_FIELD(87, 3))];
}

/* With .SCR, up to four arguments are shared evenly between A and B. */
static unsigned share_of_a(struct sass_word word, unsigned a, unsigned b)
{
    if (!sass_bit(word, BIT_SCALAR))
        return a;
    return a + b <= 4 ? (a + b + 1) / 2 : 0;
}

static unsigned share_of_b(struct sass_word word, unsigned a, unsigned b)
{
    return at_least_one(a + b - share_of_a(word, a, b));
}

/* A clamp on the level shares the layer's register, if there is one. */
static unsigned clamped_coordinates(struct sass_word word)
{
    return dimensions(word) + (sass_bit(word, BIT_ARRAY) || sass_bit(word, BIT_CLAMP));
}

static unsigned fetch_a(struct sass_word word)
{
    return share_of_a(word, clamped_coordinates(word), options(word) + levels(word));
}

static unsigned fetch_b(struct sass_word word)
{
    return share_of_b(word, clamped_coordinates(word), options(word) + levels(word));
}

static unsigned gather_options(struct sass_word word)
{
    return options(word) + 2 * sass_bit(word, BIT_PER_TEXEL_OFFSETS);
}

static unsigned gather_a(struct sass_word word)
{
    return share_of_a(word, coordinates(word), gather_options(word));
}

static unsigned gather_b(struct sass_word word)
{
    return share_of_b(word, coordinates(word), gather_options(word));
}

/* The layer, the offsets and the clamp are packed into one register. */
static unsigned gradient_a(struct sass_word word)
{
    bool packed = sass_bit(word, BIT_ARRAY) || sass_bit(word, BIT_OFFSET) || sass_bit(word, 87);
    return handles(word) + dimensions(word) + packed;
}

static unsigned gradient_b(struct sass_word word)
{
    return 2 * dimensions(word);
}

/* Blackwell moves the modifiers about. Arguments that sm_120 takes from uniform registers may be
   counted here too, which errs on the safe side. */
static unsigned blackwell_fetch_a(struct sass_word word)
{
    return dimensions(word) + (sass_bit(word, BIT_ARRAY) || sass_bit(word, BLACKWELL_CLAMP));
}

static unsigned blackwell_fetch_b(struct sass_word word)
{
    return at_least_one(sass_bit(word, BLACKWELL_LEVEL) + sass_bit(word, BLACKWELL_OFFSET) +
                        sass_bit(word, BIT_DEPTH_OR_SAMPLE));
}

static unsigned blackwell_load_b(struct sass_word word)
{
    return at_least_one(sass_bit(word, BLACKWELL_LEVEL) + sass_bit(word, BLACKWELL_OFFSET) +
                        sass_bit(word, BLACKWELL_SAMPLE));
}

static unsigned blackwell_gradient_a(struct sass_word word)
{
    return dimensions(word) +
           (sass_bit(word, BIT_ARRAY) || sass_bit(word, BLACKWELL_OFFSET) || sass_bit(word, 87));
}

/* At most one each for offsets, a layer and a sample, and two for a level and its clamp. */
static unsigned uniform_arguments(struct sass_word word)
{
    bool has_level = sass_get(word, SASS_FIELD(88, 2)) != 0;
    return at_least_one(sass_bit(word, 57) + sass_bit(word, 58) + sass_bit(word, 78) +
                        2 * has_level);
}

/* Every query but that of the texture's type takes a level or a sample. */
static unsigned query_a(struct sass_word word)
{
    return at_least_one(handles(word) + (sass_get(word, SASS_FIELD(62, 2)) != 1));
}

static unsigned surface_coordinates(struct sass_word word)
{
    static const uint8_t counts[] = {1, 1, 2, 2, 3, 3};
    return LOOK_UP(counts, sass_get(word, SASS_FIELD(61, 3)));
}

static unsigned raw_width(struct sass_word word)
{
    static const uint8_t widths[] = {1, 1, 1, 1, 1, 2, 4};
    return LOOK_UP(widths, sass_get(word, SASS_FIELD(73, 3)));
}

static unsigned atomic_width(struct sass_word word)
{
    static const uint8_t widths[] = {1, 1, 2, 1, 1, 2, 1, 2};
    return widths[sass_get(word, SASS_FIELD(73, 3))];
}

static unsigned swap_width(struct sass_word word)
{
    return 2 * atomic_width(word);
}

/* clang-format off */
/* A texel that is not resident, or lies outside a surface, may leave the result as it was. */
#define SAMPLES .flags = (INSN_ASYNC | INSN_PARTIAL_WRITE)
#define TEXTURE_HANDLE UR(40, PAIR, .when = SET(OPCODE_HIGH_BIT))
#define TEXTURE(a, ...) {P_OUT_OPTIONAL, R(64, OUT, .width_of = last_results), \
                         D_(.width_of = first_results), A_(.width_of = (a)), \
                         R(32, .width_of = __VA_ARGS__), TEXTURE_HANDLE, \
                         UNIFORM_ARGUMENTS(.width_of = uniform_arguments)}
#define ANSWERS {R(64, OUT, .width_of = last_answers), D_(.width_of = first_answers), \
                 A_(.width_of = query_a), TEXTURE_HANDLE}
#define BLACKWELL_TEXTURE(...) .only_on = SINCE(100), .when = {CLEAR(BIT_SCALAR)}, SAMPLES, \
                               .operands = TEXTURE(__VA_ARGS__)

/* sm_120 can take a layer, offsets, a level and the like from uniform registers. */
#define UNIFORM_ARGUMENTS(...) UR(48, OPTIONAL, .only_on = SM_120, __VA_ARGS__)

/* A surface is named by a constant, a uniform register or a register, according to the opcode. */
#define IN_BANK {.slot = SLOT_END}
#define BOUND UR(40), UNIFORM_ARGUMENTS(.width = 1)
#define BINDLESS R(64), UNIFORM_ARGUMENTS(.width = 1)
#define TEXEL A_(.width_of = surface_coordinates)
#define LOAD(width, handle) SAMPLES, \
    .operands = {P_OUT_OPTIONAL, D_(.width_of = (width)), TEXEL, handle}
#define STORE(width, handle) ASYNC, .operands = {TEXEL, R(32, .width_of = (width)), handle}
#define ATOMIC(width, handle) SAMPLES, \
    .operands = {P_OUT_OPTIONAL, D_(.width_of = atomic_width), TEXEL, \
                 R(32, .width_of = (width)), handle}
#define QUERY(handle) SAMPLES, .operands = {P_OUT_OPTIONAL, D, TEXEL, handle}
/* clang-format on */

static const struct sass_form forms[] = {
    {FORM(TEX, 0xb60, 0x1f60, 0x361, 0xb62), .only_on = UNTIL(90), SAMPLES,
     .operands = TEXTURE(fetch_a, fetch_b, OPTIONAL)},
    {FORM(TLD, 0xb66, 0x1f66, 0x367, 0xb68), .only_on = UNTIL(90), SAMPLES,
     .operands = TEXTURE(fetch_a, fetch_b, OPTIONAL)},
    {FORM(TLD4, 0xb63, 0x1f63, 0x364, 0xb65), .only_on = UNTIL(90), SAMPLES,
     .operands = TEXTURE(gather_a, gather_b, OPTIONAL)},
    {FORM(TXD, 0xb6c, 0x1f6c, 0x36d, 0xb6e), .only_on = UNTIL(90), SAMPLES,
     .operands = TEXTURE(gradient_a, gradient_b)},
    {FORM(TEX, 0x1f60), BLACKWELL_TEXTURE(blackwell_fetch_a, blackwell_fetch_b, OPTIONAL)},
    {FORM(TLD, 0x1f66), BLACKWELL_TEXTURE(coordinates, blackwell_load_b, OPTIONAL)},
    {FORM(TLD4, 0x1f63), BLACKWELL_TEXTURE(gather_a, gather_b, OPTIONAL)},
    {FORM(TXD, 0x1f6c), BLACKWELL_TEXTURE(blackwell_gradient_a, gradient_b)},
    {FORM(TXQ, 0x1f6f), .only_on = SINCE(100), SAMPLES, .operands = ANSWERS},
    {FORM(TXQ, 0xb6f, 0x1f6f, 0x370, 0xb71), .only_on = UNTIL(90), SAMPLES, .operands = ANSWERS},

    {FORM(SULD, 0x797, 0xb97), .only_on = UNTIL(90), LOAD(channels, IN_BANK)},
    {FORM(SULD, 0x1f97), LOAD(channels, BOUND)},
    {FORM(SULD, 0x998), LOAD(channels, BINDLESS)},
    {FORM(SULD, 0x799, 0xb99), .only_on = UNTIL(90), LOAD(raw_width, IN_BANK)},
    {FORM(SULD, 0x1f99), LOAD(raw_width, BOUND)},
    {FORM(SULD, 0x99a), LOAD(raw_width, BINDLESS)},
    {FORM(SUST, 0x79b, 0xb9b), .only_on = UNTIL(90), STORE(channels, IN_BANK)},
    {FORM(SUST, 0x1f9b), STORE(channels, BOUND)},
    {FORM(SUST, 0x99c), STORE(channels, BINDLESS)},
    {FORM(SUST, 0x79d, 0xb9d), .only_on = UNTIL(90), STORE(raw_width, IN_BANK)},
    {FORM(SUST, 0x1f9d), STORE(raw_width, BOUND)},
    {FORM(SUST, 0x99e), STORE(raw_width, BINDLESS)},
    {FORM(SURED, 0x59f, 0x79f), .only_on = UNTIL(90), STORE(atomic_width, IN_BANK)},
    {FORM(SURED, 0x1f9f), STORE(atomic_width, BOUND)},
    {FORM(SURED, 0x3a0), STORE(atomic_width, BINDLESS)},
    {FORM(SUATOM, 0x593, 0x793), .only_on = UNTIL(90), ATOMIC(atomic_width, IN_BANK)},
    {FORM(SUATOM, 0x1f93), ATOMIC(atomic_width, BOUND)},
    {FORM(SUATOM, 0x394), ATOMIC(atomic_width, BINDLESS)},
    {FORM(SUATOM, 0x595, 0x795), .only_on = UNTIL(90), ATOMIC(swap_width, IN_BANK)},
    {FORM(SUATOM, 0x1f95), ATOMIC(swap_width, BOUND)},
    {FORM(SUATOM, 0x396), ATOMIC(swap_width, BINDLESS)},
    {FORM(SUQUERY, 0x7b3, 0xbb3), .only_on = BETWEEN(86, 90), QUERY(IN_BANK)},
    {FORM(SUQUERY, 0x1fb3), .only_on = SINCE(86), QUERY(BOUND)},
    {FORM(SUQUERY, 0x9b3), .only_on = SINCE(86), QUERY(BINDLESS)},
};

const struct sass_table sass_texture_forms = {forms, COUNT_OF(forms)};
