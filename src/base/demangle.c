#include "base/demangle.h"

#include "base/span.h"
#include "base/util.h"

#include <fnmatch.h>
#include <libiberty/demangle.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_KEPT_ARGUMENTS = 40, /* in bytes */
    MAX_OPERATIONS = 2,
    MAX_SYMBOL = 4096, /* the demangler's tables take about 70 times as much of the stack */
};

#define ANONYMOUS "(anonymous namespace)"

/* Classes that stand for an operation. So does a function in which a lambda was written. */
static const char *const operations[] = {
    "*[Ff]unctor*", "*Op",     "*Ops",   "*_op",    "*Epilogue", "*_func",    "plus",     "minus",
    "multiplies",   "divides", "negate", "maximum", "minimum",   "ReduceAdd", "ReduceM*", NULL,
};

/* What only passes an operation on. */
static const char *const wrappers[] = {
    "operator",
    "lambda",
    "gpu_*kernel*",
    "[AB]UnaryFunctor",
    "BinaryFunctor",
    "ReduceOp",
    "distribution_*ary_kernel",
    "*_and_transform",
    "OpClass*",
    "UnaryOpFunctor",
    "enable_*",
    NULL,
};

/* Kernels that run whatever class they are given. */
static const char *const shells[] = {"[Kk]ernel", "Kernel2", "device_kernel", NULL};

/* Kernels that are given one among types of data, and those types. */
static const char *const loops[] = {"*elementwise_kernel", "multi_tensor_apply_kernel", NULL};
static const char *const data_types[] = {
    "[!A-Z]*", "*Half", "*Float*", "Opaque*", "*Metadata", "TensorIterator*", "*Offset*", NULL,
};

char *demangle(const char *symbol)
{
    char *name = cplus_demangle_v3(symbol, DMGL_PARAMS | DMGL_ANSI);
    return name ? name : strdup(symbol);
}

static bool matches(struct span word, const char *const *patterns)
{
    char text[MAX_SHORT_NAME + 1];
    snprintf(text, sizeof text, "%.*s", SPAN_ARGS(word));
    while (*patterns && fnmatch(*patterns, text, 0) != 0)
        patterns++;
    return *patterns != NULL;
}

static bool is_in_word(char character)
{
    return !strchr(" <>(){}[],:&*#", character);
}

/* Past the template arguments at `at`, if there are any. */
static const char *skip_arguments(const char *at)
{
    for (int depth = 0; *at == '<' || (*at && depth > 0); at++)
        depth += (*at == '<') - (*at == '>');
    return at;
}

struct function_name {
    struct span qualified; /* may hold the template arguments of its classes */
    struct span word;
    struct span arguments; /* with their brackets */
};

static struct function_name split_name(const char *text)
{
    struct function_name name = {{text, 0}, {text, 0}, {text, 0}};
    const char *start = text;
    for (const char *at = text; *at;) {
        const char *word = at;
        while (is_in_word(*at))
            at++;
        const char *end = skip_arguments(at);
        if (at > word)
            name = (struct function_name){span_between(start, at), span_between(word, at),
                                          span_between(at, end)};
        at = end;
        if (strncmp(at, ANONYMOUS, strlen(ANONYMOUS)) == 0)
            at += strlen(ANONYMOUS);
        else if (*at == '(' || !*at)
            break;
        else if (*at++ == ' ')
            start = at; /* that was the result's type */
    }
    return name.word.size > 0 ? name
                              : (struct function_name){span_of(text), span_of(text), {text, 0}};
}

/* The demangler refuses long names, for fear of the stack, unless it is told not to. */
static char *demangle_long(const char *symbol)
{
    int options = DMGL_ANSI | DMGL_PARAMS | DMGL_NO_RECURSE_LIMIT;
    char *name = strlen(symbol) <= MAX_SYMBOL ? cplus_demangle_v3(symbol, options) : NULL;
    return name ? name : strdup(symbol);
}

char *plain_function_name(const char *symbol)
{
    char *text = demangle_long(symbol);
    struct span name = text ? split_name(text).qualified : (struct span){0};
    char *plain = text ? strndup(name.text, name.size) : NULL;
    free(text);
    return plain;
}

/* Takes the next word that is no namespace, and leaves what came before it in `between`. */
static bool take_word(struct span *rest, struct span *word, struct buffer *between)
{
    while (rest->size > 0) {
        if (span_take(rest, ANONYMOUS "::"))
            continue;
        *word = (struct span){rest->text, 0};
        while (word->size < rest->size && is_in_word(rest->text[word->size]))
            word->size++;
        if (word->size == 0 && between)
            buffer_putc(between, *rest->text);
        *rest = span_between(rest->text + max_u64(word->size, 1), span_end(*rest));
        if (word->size > 0 && !span_take(rest, "::"))
            return true;
    }
    return false;
}

static size_t find_operations(struct span rest, struct span found[MAX_OPERATIONS])
{
    size_t count = 0;
    for (struct span word; count < MAX_OPERATIONS && take_word(&rest, &word, NULL);) {
        bool is_function = *skip_arguments(rest.text) == '(';
        if ((is_function || matches(word, operations)) && !matches(word, wrappers) &&
            !(count > 0 && span_equal(word, found[0])))
            found[count++] = word;
    }
    return count;
}

static bool find_class(struct span rest, bool skips_data, struct span *word)
{
    while (take_word(&rest, word, NULL)) {
        if (!matches(*word, wrappers) && !(skips_data && matches(*word, data_types)))
            return true;
    }
    return false;
}

static void append_arguments(struct function_name name, struct buffer *text)
{
    struct buffer all = {0};
    struct span word, rest = name.arguments, found[MAX_OPERATIONS];
    while (take_word(&rest, &word, &all))
        buffer_append(&all, word.text, word.size);
    rest = name.arguments;
    size_t count = 0;
    if (all.size <= MAX_KEPT_ARGUMENTS)
        buffer_append(text, all.data, all.size);
    else if (matches(name.word, shells))
        count = find_class(rest, false, found);
    else if ((count = find_operations(rest, found)) == 0 && matches(name.word, loops))
        count = find_class(rest, true, found);
    for (size_t i = 0; i < count; i++)
        buffer_printf(text, "%s%.*s%s", i == 0 ? "<" : ", ", SPAN_ARGS(found[i]),
                      i + 1 == count ? ">" : "");
    buffer_free(&all);
}

char *short_kernel_name(const char *symbol)
{
    char *full = demangle_long(symbol);
    if (!full)
        return NULL;
    struct function_name name = split_name(full);
    struct buffer text = {0};
    buffer_append(&text, name.word.text, name.word.size);
    append_arguments(name, &text);
    if (text.size > MAX_SHORT_NAME) {
        text.size = MAX_SHORT_NAME - strlen("...");
        while (text.size > 0 && (text.data[text.size] & 0xc0) == 0x80)
            text.size--;
        buffer_puts(&text, "...");
    }
    free(full);
    return buffer_take_string(&text);
}
