/* Shows and edits cubins for tests/cubin/test_cubin.py.

   usage: cubin_tool FILE STEP...

   show                                 prints the functions and variables as JSON
   move NAME GAP REGISTERS EXTRA_STACK  moves a function's code up by its size and GAP instructions
   parameter NAME SIZE                  adds a parameter
   bind NAME ADDRESS                    binds a variable
   carve NAME FILE                      writes a cubin with only this kernel, without the edits
   write FILE                           writes the edits so far

   The NAME "all" stands for every function, kernel or variable. With -k ahead of FILE, a step that
   is refused does not stop the rest. */
#include "../support/cubin_moves.h"
#include "base/file.h"
#include "base/util.h"
#include "cubin/carve.h"

#include <inttypes.h>
#include <stdio.h>

struct session {
    const struct cubin *cubin;
    struct cubin_edit *edit;
};

static const char *separator(size_t index)
{
    return index > 0 ? ", " : "";
}

static void show_offsets(struct cubin_offsets list)
{
    printf("[");
    for (size_t i = 0; i < list.count; i++)
        printf("%s%u", separator(i), list.offsets[i]);
    printf("]");
}

static void show_function(const struct cubin_function *function)
{
    printf("\"%s\": {\"code_size\": %u, \"is_kernel\": %d, \"has_bound_resources\": %d, ",
           function->name, function->code_size, function->is_kernel, function->has_bound_resources);
    printf("\"registers\": %u, \"stack_size\": %u, ", function->registers, function->stack_size);
    printf("\"parameters\": [%u, %u, %u], \"local_functions\": ", function->parameter_count,
           function->parameter_base, function->parameter_size);
    show_offsets(function->local_functions);
    printf(", \"jump_tables\": [");
    for (size_t i = 0; i < function->jump_table_count; i++) {
        printf("%s[%u, ", separator(i), function->jump_tables[i].branch);
        show_offsets(function->jump_tables[i].targets);
        printf("]");
    }
    printf("], \"relocations\": [");
    for (size_t i = 0; i < function->relocation_count; i++) {
        const struct cubin_code_relocation *relocation = &function->relocations[i];
        printf("%s[%u, \"%s\", \"%s\", %d]", separator(i), relocation->offset, relocation->symbol,
               relocation->function ? relocation->function->name : "", relocation->is_call);
    }
    printf("]}");
}

static bool show(const struct session *session, char **args, struct error *err)
{
    (void)args;
    printf("{\"sm\": %u, \"functions\": {", cubin_sm(session->cubin));
    for (size_t i = 0; i < cubin_function_count(session->cubin); i++) {
        printf("%s", separator(i));
        show_function(cubin_function_at(session->cubin, i));
    }
    printf("}, \"variables\": {");
    for (size_t i = 0; i < cubin_variable_count(session->cubin); i++) {
        const struct cubin_variable *variable = cubin_variable_at(session->cubin, i);
        printf("%s\"%s\": {\"size\": %" PRIu64 ", \"is_constant\": %d, \"is_compiler_data\": %d}",
               separator(i), variable->name, variable->size, variable->is_constant,
               variable->is_compiler_data);
    }
    return printf("}}\n") > 0 || fail(err, "cannot print");
}

static uint64_t number(const char *text)
{
    return strtoull(text, NULL, 0);
}

static bool is_chosen(const char *name, const char *choice)
{
    return strcmp(choice, "all") == 0 || strcmp(choice, name) == 0;
}

static bool move(const struct session *session, char **args, struct error *err)
{
    for (size_t i = 0; i < cubin_function_count(session->cubin); i++) {
        const struct cubin_function *function = cubin_function_at(session->cubin, i);
        if (is_chosen(function->name, args[0]) &&
            !move_code(session->edit, function, number(args[1]), number(args[2]), number(args[3]),
                       err))
            return fail_at(err, "%s", function->name);
    }
    return true;
}

static bool add_parameter(const struct session *session, char **args, struct error *err)
{
    for (size_t i = 0; i < cubin_function_count(session->cubin); i++) {
        const struct cubin_function *function = cubin_function_at(session->cubin, i);
        if (function->is_kernel && is_chosen(function->name, args[0]) &&
            !cubin_edit_add_parameter(session->edit, function, number(args[1]), err))
            return fail_at(err, "%s", function->name);
    }
    return true;
}

static bool bind_variable(const struct session *session, char **args, struct error *err)
{
    for (size_t i = 0; i < cubin_variable_count(session->cubin); i++) {
        const struct cubin_variable *variable = cubin_variable_at(session->cubin, i);
        if (is_chosen(variable->name, args[0]) &&
            !cubin_edit_bind_variable(session->edit, variable, number(args[1]), err))
            return false;
    }
    return true;
}

static bool write_edits(const struct session *session, char **args, struct error *err)
{
    struct buffer image = {0};
    bool ok = cubin_edit_write(session->edit, &image, err) &&
              file_replace(args[0], image.data, image.size, err);
    buffer_free(&image);
    return ok;
}

static bool carve(const struct session *session, char **args, struct error *err)
{
    struct buffer image = {0};
    bool ok =
        cubin_carve(session->cubin, cubin_find_function(session->cubin, args[0]), &image, err) &&
        file_replace(args[1], image.data, image.size, err);
    buffer_free(&image);
    return ok;
}

static const struct step {
    const char *name;
    int argument_count;
    bool (*run)(const struct session *session, char **args, struct error *err);
} steps[] = {
    {"show", 0, show},          {"move", 4, move},         {"parameter", 2, add_parameter},
    {"bind", 2, bind_variable}, {"write", 1, write_edits}, {"carve", 2, carve},
};

static const struct step *find_step(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (strcmp(steps[i].name, name) == 0)
            return &steps[i];
    return NULL;
}

static bool run_steps(const struct session *session, char **args, char **end, bool keep_going,
                      struct error *err)
{
    bool ok = true;
    while (args < end && (ok || keep_going)) {
        const struct step *step = find_step(*args);
        if (!step || end - args <= step->argument_count)
            return fail(err, "bad step %s", *args);
        ok &= step->run(session, args + 1, err);
        args += 1 + step->argument_count;
    }
    return ok;
}

int main(int argc, char **argv)
{
    bool keep_going = argc > 1 && strcmp(argv[1], "-k") == 0;
    char **args = argv + 1 + keep_going;
    struct error err = {"usage: cubin_tool [-k] FILE STEP..."};
    struct buffer image = {0};
    struct cubin *cubin = NULL;
    if (*args && file_read(*args, CUBIN_SIZE_LIMIT, &image, &err))
        cubin = cubin_parse(image.data, image.size, &err);

    struct session session = {cubin, cubin ? cubin_edit_new(cubin) : NULL};
    bool ok = session.edit && run_steps(&session, args + 1, argv + argc, keep_going, &err);
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    cubin_edit_free(session.edit);
    cubin_free(cubin);
    buffer_free(&image);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
