#include "cli/help.h"

#include <string.h>

static void print_bash_path(const struct command *command, const char *path)
{
    (void)command;
    printf("%s\"%s\"", strchr(path, ' ') ? " | " : "", path);
}

static void print_bash_values(const struct flag *flag)
{
    printf("        --%s", flag->name);
    if (flag->alias)
        printf(" | --%s", flag->alias);
    if (flag->letter)
        printf(" | -%c", flag->letter);
    fputs(") words='", stdout);
    for (int i = 0; flag->choices && flag->choices[i]; i++)
        printf("%s ", flag->choices[i]);
    puts("' ;;");
}

static void print_bash_words(const struct command *command, const char *path)
{
    printf("    \"%s\")\n        case $previous in\n", path);
    for (const struct flag *flag = command_flags(command); flag->name; flag++) {
        if (flag->value)
            print_bash_values(flag);
    }
    fputs("        *) words='", stdout);
    for (const struct command *const *child = command->subcommands; child && *child; child++)
        printf("%s ", (*child)->name);
    fputs("'\n           [[ $current == -* ]] && words='--help", stdout);
    for (const struct flag *flag = command_flags(command); flag->name; flag++)
        printf(" --%s", flag->name);
    puts("' ;;\n        esac ;;");
}

static void print_bash(void)
{
    fputs("_cutracer() {\n"
          "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n"
          "    local command=cutracer word words\n"
          "    for word in \"${COMP_WORDS[@]:1:$((COMP_CWORD - 1))}\"; do\n"
          "        case \"$command $word\" in\n"
          "        ",
          stdout);
    help_each_command(print_bash_path);
    puts(") command=\"$command $word\" ;;\n"
         "        esac\n"
         "    done\n"
         "    case $command in");
    help_each_command(print_bash_words);
    puts("    esac\n"
         "    COMPREPLY=($(compgen -W \"$words\" -- \"$current\"))\n"
         "}\n"
         "complete -o default -F _cutracer cutracer");
}

static void print_fish_start(const struct command *command, const char *path)
{
    if (command == &root_command)
        fputs("complete -c cutracer -n __fish_use_subcommand", stdout);
    else
        printf("complete -c cutracer -n '__fish_seen_subcommand_from%s'", strrchr(path, ' '));
}

static void print_fish_command(const struct command *command, const char *path)
{
    for (const struct command *const *child = command->subcommands; child && *child; child++) {
        print_fish_start(command, path);
        printf(" -f -a %s\n", (*child)->name);
    }
    for (const struct flag *flag = command_flags(command); flag->name; flag++) {
        print_fish_start(command, path);
        printf(" -l %s%s", flag->name, flag->value ? " -r" : "");
        if (flag->letter)
            printf(" -s %c", flag->letter);
        for (int i = 0; flag->choices && flag->choices[i]; i++)
            printf("%s%s", i == 0 ? " -f -a " : "\\ ", flag->choices[i]);
        putchar('\n');
    }
}

static int run(const struct arguments *args, struct error *err)
{
    const char *shell = args->operands[0];
    if (strcmp(shell, "bash") == 0) {
        print_bash();
    } else if (strcmp(shell, "zsh") == 0) {
        puts("autoload -U +X bashcompinit && bashcompinit");
        print_bash();
    } else if (strcmp(shell, "fish") == 0) {
        help_each_command(print_fish_command);
    } else {
        return fail_usage(err, "'%s' is not one of bash, zsh, fish", shell);
    }
    return EXIT_OK;
}

const struct command completion_command = {
    .name = "completion",
    .summary = "Print a completion script for a shell",
    .operands = "bash|zsh|fish",
    .min_operands = 1,
    .max_operands = 1,
    .examples =
        (const struct example[]){
            {"In ~/.bashrc", "source <(cutracer completion bash)"},
            {"In fish's config.fish", "cutracer completion fish | source"},
            {0},
        },
    .run = run,
};
