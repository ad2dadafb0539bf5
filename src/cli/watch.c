#include "cli/timeline.h"
#include "timeline/newest.h"

#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void open_browser(char *address)
{
    char *browser = getenv("BROWSER");
    char *words[] = {browser && browser[0] ? browser : "xdg-open", address, NULL};

    /* The browser must not inherit our blocked signals, nor end with our Ctrl-C. */
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);
    int cause = posix_spawnp(NULL, words[0], NULL, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    if (cause != 0)
        fprintf(stderr, "Open that address in a browser (%s: %s)\n", words[0], strerror(cause));
}

static void announce(const char *path, uint16_t port, bool opens_browser)
{
    char address[32];
    snprintf(address, sizeof address, "http://127.0.0.1:%u/", port);
    printf("Watching %s at %s (Ctrl-C stops)\n", path, address);
    fflush(stdout);

    if (access(path, F_OK) != 0)
        fprintf(stderr, "Warning: %s does not exist yet\n", path);
    if (opens_browser)
        open_browser(address);
}

static int run(const struct arguments *args, struct error *err)
{
    const char *path = args->operand_count > 0 ? args->operands[0] : "trace.json";
    int64_t port = 0;
    struct stat status;
    struct trace_follower follower = {.path = path};
    if (!argument_integer(args, "port", 0, UINT16_MAX, &port, err) ||
        !timeline_parse_flags(args, &follower.options, err))
        return EXIT_USAGE;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return fail_usage(err, "%s is not a regular file or a folder", path);
    struct viewer_source source =
        names_gpu_trace(path) ? follower_source(&follower) : viewer_file_source(path);

    /* Blocked before the server's thread starts, so that they come to this one. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);

    struct viewer viewer;
    if (!viewer_start(&viewer, source, argument_text(args, "perfetto"), (uint16_t)port, err))
        return EXIT_ERROR;
    announce(path, viewer.server.port, !argument_given(args, "no-browser"));
    for (int received; sigwait(&signals, &received) == 0 && received == SIGCHLD;)
        waitpid(-1, NULL, WNOHANG);
    viewer_stop(&viewer);
    buffer_free(&follower.newest);
    return EXIT_OK;
}

const struct command watch_command = {
    .name = "watch",
    .summary = "Show a timeline in Perfetto, and reload it whenever the file changes",
    .description =
        "FILE is a Chrome JSON trace, by default trace.json. It need not exist yet. It may "
        "also be a GPU trace, or a folder whose newest trace is followed; these are "
        "drawn as `cutracer timeline` draws them.\n"
        "The server listens on 127.0.0.1 and answers only you, and the trace stays in your "
        "browser.",
    .examples =
        (const struct example[]){{"Follow trace.json", "cutracer watch"},
                                 {"Follow the newest launch", "cutracer watch traces/ --ctas 0-3"},
                                 {"Work offline", "cutracer watch --perfetto perfetto-ui/"},
                                 {0}},
    .flags =
        (const struct flag[]){
            {.name = "port",
             .value = "N",
             .fallback = "8000",
             .help = "The port to listen on; 0 takes any free one"},
            {.name = "perfetto",
             .value = "DIR",
             .help = "Use this copy of the Perfetto UI in place of ui.perfetto.dev"},
            {.name = "no-browser", .help = "Print the address without opening it"},
            TIMELINE_FLAGS,
            {0},
        },
    .operands = "[FILE]",
    .max_operands = 1,
    .run = run,
};
