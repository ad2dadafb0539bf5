/* A read-only HTTP server for the user who starts it, over libmicrohttpd.
 *
 * The library is opened when a server starts, so that the other commands run without it. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

enum http_status {
    HTTP_OK = 200,
    HTTP_NOT_MODIFIED = 304,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_METHOD_NOT_ALLOWED = 405,
    HTTP_UNAVAILABLE = 503,
};

struct http_request {
    const char *path;      /* decoded, without the query */
    const char *known_tag; /* If-None-Match, or "" */
};

/* It starts as an empty HTTP_OK of plain text. */
struct http_reply {
    enum http_status status;
    const char *type;
    char tag[96]; /* ETag, or empty */
    struct buffer body;
};

struct http_server {
    /* Called on the server's one thread, for GET and HEAD with a Host that names this machine. */
    void (*answer)(void *context, const struct http_request *request, struct http_reply *reply);
    void *context;
    uint16_t port; /* 0 asks for any free one, and is then replaced by it */

    struct MHD_Daemon *daemon;
};

/* Listens on 127.0.0.1. The server must not move until it is stopped. */
bool http_start(struct http_server *server, struct error *err);
void http_stop(struct http_server *server);

/* Makes the reply a line of plain text. */
void http_refuse(struct http_reply *reply, enum http_status status, const char *reason);
