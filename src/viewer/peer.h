#pragma once

#include <netinet/in.h>
#include <stdbool.h>

/* Whether the other end of a connection to 127.0.0.1:`port` is a socket of this process's user. */
bool peer_is_this_user(const struct sockaddr_in *peer, uint16_t port);
