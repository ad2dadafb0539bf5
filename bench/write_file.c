/* How fast one new file in the current folder takes bytes. Prints a JSON object of GB/s.

   Only `append` keeps a file readable while it grows; the others leave holes for a while. */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define PATH "write-ceiling"

enum {
    PIECE_BYTES = 1 << 20,
    PIECE_COUNT = 1024,
    MAX_THREADS = 16,
};

struct way {
    const char *name;
    bool (*put)(int fd, const char *piece, off_t offset);
    int thread_count;
    int fd;
    atomic_int next_piece;
};

static bool put_written(int fd, const char *piece, off_t offset)
{
    return pwrite(fd, piece, PIECE_BYTES, offset) == PIECE_BYTES;
}

static bool put_mapped(int fd, const char *piece, off_t offset)
{
    char *place = mmap(NULL, PIECE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
    return place != MAP_FAILED && munmap(memcpy(place, piece, PIECE_BYTES), PIECE_BYTES) == 0;
}

static void require(bool ok)
{
    if (ok)
        return;
    perror(PATH);
    exit(EXIT_FAILURE);
}

static void *put_pieces(void *argument)
{
    struct way *way = argument;
    char *piece = malloc(PIECE_BYTES);
    require(piece);
    memset(piece, 'x', PIECE_BYTES);
    for (int number; (number = way->next_piece++) < PIECE_COUNT;)
        require(way->put(way->fd, piece, (off_t)number * PIECE_BYTES));
    free(piece);
    return NULL;
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double gigabytes_a_second(struct way *way)
{
    off_t size = (off_t)PIECE_COUNT * PIECE_BYTES;
    way->fd = open(PATH, O_RDWR | O_CREAT | O_EXCL, 0600);
    require(way->fd >= 0 && unlink(PATH) == 0);
    require(way->thread_count == 1 || ftruncate(way->fd, size) == 0);

    pthread_t threads[MAX_THREADS];
    double start = seconds_now();
    for (int i = 0; i < way->thread_count; i++)
        require(pthread_create(&threads[i], NULL, put_pieces, way) == 0);
    for (int i = 0; i < way->thread_count; i++)
        pthread_join(threads[i], NULL);
    double seconds = seconds_now() - start;
    close(way->fd);
    return (double)size / seconds / 1e9;
}

int main(void)
{
    static struct way ways[] = {
        {.name = "append", .put = put_written, .thread_count = 1},
        {.name = "parallel", .put = put_written, .thread_count = MAX_THREADS},
        {.name = "mapped", .put = put_mapped, .thread_count = MAX_THREADS},
    };
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        printf("%s\"%s\": %.3f", i ? ", " : "{", ways[i].name, gigabytes_a_second(&ways[i]));
    puts("}");
    return 0;
}
