/* usage: sass_listing CODE [ignore-children]
          sass_listing together CODE...
   Lists a file of raw Hopper code from several threads at once, as a traced program would. Prints
   the lines, and on stderr the reason if they are plain. `together` lists several files in one go.
 */
#include "base/file.h"
#include "sass/listing.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    THREADS = 2,
};

struct job {
    pthread_t thread;
    const struct buffer *code;
    struct sass_listing listing;
    bool ok;
};

static void *list(void *argument)
{
    struct job *job = argument;
    struct error err;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    job->ok = sass_listing_create(sass_arch_find(90), (const void *)job->code->data,
                                  job->code->size / SASS_WORD_BYTES, &job->listing, &err);
    return NULL;
}

static bool agree(const struct job *a, const struct job *b)
{
    bool same = a->ok && b->ok;
    for (size_t i = 0; same && i < a->listing.count; i++)
        same = strcmp(a->listing.lines[i], b->listing.lines[i]) == 0;
    return same;
}

static int list_together(char **paths, size_t count)
{
    struct sass_listing_request *requests = calloc(count, sizeof *requests);
    struct sass_listing *listings = calloc(count, sizeof *listings);
    struct error err;
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        struct buffer code = {0};
        ok &= file_read(paths[i], SIZE_MAX, &code, &err);
        requests[i] = (struct sass_listing_request){sass_arch_find(90), code.data,
                                                    code.size / SASS_WORD_BYTES, &listings[i]};
    }
    sass_listings_create(requests, count);
    for (size_t i = 0; i < count; i++) {
        for (size_t line = 0; line < listings[i].count; line++)
            puts(listings[i].lines[line]);
        sass_listing_free(&listings[i]);
        free((void *)requests[i].code);
    }
    free(requests);
    free(listings);
    return ok ? 0 : 1;
}

int main(int argc, char **argv)
{
    if (argc > 2 && strcmp(argv[1], "together") == 0)
        return list_together(argv + 2, (size_t)argc - 2);
    struct buffer code = {0};
    struct error err = {"usage: sass_listing CODE [ignore-children]"};
    if (argc < 2 || !file_read(argv[1], SIZE_MAX, &code, &err)) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    if (argc > 2)
        signal(SIGCHLD, SIG_IGN);

    struct job jobs[THREADS] = {0};
    for (size_t i = 0; i < THREADS; i++) {
        jobs[i].code = &code;
        pthread_create(&jobs[i].thread, NULL, list, &jobs[i]);
    }
    bool ok = true;
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(jobs[i].thread, NULL);
        ok = ok && agree(&jobs[0], &jobs[i]);
    }

    for (size_t i = 0; i < jobs[0].listing.count; i++)
        puts(jobs[0].listing.lines[i]);
    if (jobs[0].listing.plain_reason)
        fprintf(stderr, "%s\n", jobs[0].listing.plain_reason);
    for (size_t i = 0; i < THREADS; i++)
        sass_listing_free(&jobs[i].listing);
    buffer_free(&code);
    return ok ? 0 : 1;
}
