#include "cli/help.h"

#include <string.h>

static const char *const *offered_values(const struct flag *flag)
{
    return flag->choices ? flag->choices : flag->suggestions;
}

static void print_words(const char *const *words)
{
    for (; words && *words; words++)
        printf("%s ", *words);
}

static void print_subcommands(const struct command *command)
{
    for (const struct command *const *child = command->subcommands; child && *child; child++)
        printf("%s ", (*child)->name);
}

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
    fputs(") offered='", stdout);
    print_words(offered_values(flag));
    puts("' ;;");
}

static void print_bash_words(const struct command *command, const char *path)
{
    printf("    \"%s\")\n        case $previous in\n", path);
    for (const struct flag *flag = command_flags(command); flag->name; flag++) {
        if (flag->value)
            print_bash_values(flag);
    }
    fputs("        *) offered='", stdout);
    print_subcommands(command);
    fputs("'\n           [[ $current == -* ]] && offered='--help", stdout);
    for (const struct flag *flag = command_flags(command); flag->name; flag++)
        printf(" --%s", flag->name);
    puts("' ;;\n        esac ;;");
}

static void print_bash(void)
{
    fputs("_cutracer() {\n"
          "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n"
          "    local command=cutracer word offered\n"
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
         "    COMPREPLY=($(compgen -W \"$offered\" -- \"$current\"))\n"
         "}\n"
         "complete -o default -F _cutracer cutracer");
}

/* bashcompinit needs compinit, which not every .zshrc has run. */
static void print_zsh(void)
{
    puts("(( $+functions[compdef] )) || { autoload -U compinit && compinit -i; }\n"
         "autoload -U +X bashcompinit && bashcompinit");
    print_bash();
}

static void print_fish_path(const struct command *command, const char *path)
{
    (void)command;
    printf(" '%s'", path);
}

static void print_fish_flag(const struct flag *flag)
{
    printf(" -l %s%s", flag->name, flag->value ? " -r" : "");
    if (flag->letter)
        printf(" -s %c", flag->letter);
    if (offered_values(flag)) {
        fputs(" -f -a '", stdout);
        print_words(offered_values(flag));
        putchar('\'');
    }
    putchar('\n');
}

static void print_fish_start(const char *path)
{
    printf("complete -c cutracer -n '__cutracer_is \"%s\"'", path);
}

static void print_fish_command(const struct command *command, const char *path)
{
    if (command->subcommands) {
        print_fish_start(path);
        fputs(" -f -a '", stdout);
        print_subcommands(command);
        puts("'");
    }
    for (const struct flag *flag = command_flags(command); flag->name; flag++) {
        print_fish_start(path);
        print_fish_flag(flag);
    }
}

/* fish's own conditions would take the "timeline" of `trace -a timeline` for a command. */
static void print_fish(void)
{
    fputs("function __cutracer_is\n"
          "    set -l paths",
          stdout);
    help_each_command(print_fish_path);
    puts("\n"
         "    set -l path cutracer\n"
         "    for word in (commandline -opc)[2..-1]\n"
         "        contains -- \"$path $word\" $paths; and set path \"$path $word\"\n"
         "    end\n"
         "    test $path = $argv[1]\n"
         "end");
    help_each_command(print_fish_command);
}

static int run(const struct arguments *args, struct error *err)
{
    const char *shell = args->operands[0];
    if (strcmp(shell, "bash") == 0)
        print_bash();
    else if (strcmp(shell, "zsh") == 0)
        print_zsh();
    else if (strcmp(shell, "fish") == 0)
        print_fish();
    else
        return fail_usage(err, "'%s' is not one of bash, zsh, fish", shell);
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
