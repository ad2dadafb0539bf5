/* How fast one new file in the current folder can be appended to. Prints GB/s in a JSON object. */
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define PATH "write-ceiling"

enum {
    PIECE_BYTES = 1 << 20,
    PIECE_COUNT = 1024,
};

static void require(bool ok)
{
    if (ok)
        return;
    perror(PATH);
    exit(EXIT_FAILURE);
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(void)
{
    static char piece[PIECE_BYTES];
    memset(piece, 'x', sizeof piece);
    int fd = open(PATH, O_WRONLY | O_CREAT | O_EXCL, 0600);
    require(fd >= 0 && unlink(PATH) == 0);

    double start = seconds_now();
    for (int i = 0; i < PIECE_COUNT; i++)
        require(write(fd, piece, sizeof piece) == PIECE_BYTES);
    double seconds = seconds_now() - start;
    printf("{\"append\": %.3f}\n", (double)PIECE_COUNT * PIECE_BYTES / seconds / 1e9);
    return 0;
}
