/* Both ends of a loopback connection are in the kernel's table of sockets, with their owners. */
#include "viewer/peer.h"

#include "base/span.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <unistd.h>

enum column {
    COLUMN_LOCAL = 1,
    COLUMN_REMOTE,
    COLUMN_USER = 7,
    COLUMN_INODE = 9,
    COLUMN_COUNT,
};

struct ends {
    char local[48];
    char remote[48];
};

static bool is_own_socket(char *row, const struct ends *ends)
{
    const char *cells[COLUMN_COUNT];
    char *rest = NULL;
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        cells[i] = strtok_r(i == 0 ? row : NULL, " ", &rest);
        if (!cells[i])
            return false;
    }
    /* A socket that was closed has no inode, and is listed as root's. */
    uint64_t user;
    return strcmp(cells[COLUMN_LOCAL], ends->local) == 0 &&
           strcmp(cells[COLUMN_REMOTE], ends->remote) == 0 &&
           strcmp(cells[COLUMN_INODE], "0") != 0 &&
           span_number(span_of(cells[COLUMN_USER]), 10, &user) && user == geteuid();
}

static bool table_has(const char *path, const char *prefix, const struct sockaddr_in *peer,
                      uint16_t port)
{
    struct ends ends;
    snprintf(ends.local, sizeof ends.local, "%s%08X:%04X", prefix, peer->sin_addr.s_addr,
             ntohs(peer->sin_port));
    snprintf(ends.remote, sizeof ends.remote, "%s%08X:%04X", prefix, htonl(INADDR_LOOPBACK), port);

    FILE *table = fopen(path, "re");
    if (!table)
        return false;
    bool found = false;
    for (char row[512]; !found && fgets(row, sizeof row, table);)
        found = is_own_socket(row, &ends);
    fclose(table);
    return found;
}

/* An IPv6 socket can connect too, through ::ffff:127.0.0.1. */
bool peer_is_this_user(const struct sockaddr_in *peer, uint16_t port)
{
    return table_has("/proc/net/tcp", "", peer, port) ||
           table_has("/proc/net/tcp6", "0000000000000000FFFF0000", peer, port);
}
