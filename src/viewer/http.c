#include "viewer/http.h"

#include "viewer/peer.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <microhttpd.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

#define LIBRARY "libmicrohttpd.so.12"

#define LIBRARY_FUNCTIONS(X)                                                                       \
    X(start_daemon)                                                                                \
    X(stop_daemon)                                                                                 \
    X(get_connection_info)                                                                         \
    X(lookup_connection_value)                                                                     \
    X(create_response_from_buffer)                                                                 \
    X(add_response_header)                                                                         \
    X(queue_response)                                                                              \
    X(destroy_response)

#define DECLARE_POINTER(name) __typeof__(MHD_##name) *(name);
#define FIND_POINTER(name) &&(mhd.name = dlsym(library, "MHD_" #name))

enum {
    IDLE_SECONDS = 60,
};

static struct {
    LIBRARY_FUNCTIONS(DECLARE_POINTER)
} mhd;

static bool open_library(struct error *err)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);
    if (library LIBRARY_FUNCTIONS(FIND_POINTER))
        return true;
    return fail(err,
                "the viewer needs GNU libmicrohttpd, which Debian and Ubuntu call "
                "libmicrohttpd12 (%s)",
                dlerror());
}

/* A page elsewhere can point its own name at 127.0.0.1, but its requests still carry that name.
   Any port will do, since one forwarded by ssh may have another number. */
static bool names_this_machine(const char *host)
{
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]", NULL};
    for (const char *const *name = names; *name; name++) {
        if (strncasecmp(host, *name, strlen(*name)) != 0)
            continue;
        const char *rest = host + strlen(*name);
        if (*rest == ':')
            rest += 1 + strspn(rest + 1, "0123456789");
        return *rest == '\0';
    }
    return false;
}

void http_refuse(struct http_reply *reply, enum http_status status, const char *reason)
{
    buffer_free(&reply->body);
    buffer_printf(&reply->body, "%s\n", reason);
    reply->status = status;
    reply->type = NULL;
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    const char *value = mhd.lookup_connection_value(connection, MHD_HEADER_KIND, name);
    return value ? value : "";
}

static enum MHD_Result send_reply(struct MHD_Connection *connection, struct http_reply *reply)
{
    struct MHD_Response *response =
        reply->body.failed ? NULL
                           : mhd.create_response_from_buffer(reply->body.size, reply->body.data,
                                                             MHD_RESPMEM_MUST_FREE);
    if (!response) {
        buffer_free(&reply->body);
        return MHD_NO;
    }
    mhd.add_response_header(response, "Content-Type",
                            reply->type ? reply->type : "text/plain; charset=utf-8");
    mhd.add_response_header(response, "Cache-Control", "no-cache");
    mhd.add_response_header(response, "X-Content-Type-Options", "nosniff");
    mhd.add_response_header(response, "Cross-Origin-Resource-Policy", "same-origin");
    if (reply->tag[0])
        mhd.add_response_header(response, "ETag", reply->tag);
    if (reply->status == HTTP_METHOD_NOT_ALLOWED)
        mhd.add_response_header(response, "Allow", "GET, HEAD");
    enum MHD_Result result = mhd.queue_response(connection, reply->status, response);
    mhd.destroy_response(response);
    return result;
}

/* The table of sockets is slow to read, so a connection is judged once. */
static void admit(void *context, struct MHD_Connection *connection, void **is_admitted,
                  enum MHD_ConnectionNotificationCode event)
{
    struct http_server *server = context;
    if (event != MHD_CONNECTION_NOTIFY_STARTED)
        return;
    const struct sockaddr *peer =
        mhd.get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    *is_admitted =
        peer_is_this_user((const struct sockaddr_in *)peer, server->port) ? server : NULL;
}

static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **seen_before)
{
    (void)version;
    (void)upload;
    struct http_server *server = context;
    bool is_read = strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0;

    /* An answer before the request has ended would close the connection. */
    if (is_read && (!*seen_before || *upload_size > 0)) {
        *seen_before = server;
        *upload_size = 0;
        return MHD_YES;
    }

    struct http_reply reply = {.status = HTTP_OK};
    if (!mhd.get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context)
        http_refuse(&reply, HTTP_FORBIDDEN, "This server answers only the user who started it.");
    else if (!names_this_machine(header(connection, "Host")))
        http_refuse(&reply, HTTP_FORBIDDEN, "This server answers only as 127.0.0.1 or localhost.");
    else if (!is_read)
        http_refuse(&reply, HTTP_METHOD_NOT_ALLOWED, "This server answers only GET and HEAD.");
    else
        server->answer(server->context,
                       &(struct http_request){path, header(connection, "If-None-Match")}, &reply);
    return send_reply(connection, &reply);
}

/* The library could do this, but would not say why it failed. */
static int listen_on_loopback(uint16_t *port, struct error *err)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(*port),
        .sin_addr = {htonl(INADDR_LOOPBACK)},
    };
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, SOMAXCONN) == 0 &&
        getsockname(fd, (struct sockaddr *)&address, &size) == 0) {
        *port = ntohs(address.sin_port);
        return fd;
    }

    if (errno == EADDRINUSE)
        error_set(err, "port %u is taken: stop what uses it, or choose another with --port", *port);
    else
        error_set(err, "cannot listen on 127.0.0.1:%u: %s", *port, strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

bool http_start(struct http_server *server, struct error *err)
{
    int fd = open_library(err) ? listen_on_loopback(&server->port, err) : -1;
    if (fd < 0)
        return false;
    server->daemon = mhd.start_daemon(MHD_USE_AUTO_INTERNAL_THREAD, 0, NULL, NULL, handle, server,
                                      MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_TIMEOUT,
                                      (unsigned)IDLE_SECONDS, MHD_OPTION_NOTIFY_CONNECTION, admit,
                                      server, MHD_OPTION_END);
    return server->daemon || fail(err, "libmicrohttpd could not start a server");
}

void http_stop(struct http_server *server)
{
    if (server->daemon)
        mhd.stop_daemon(server->daemon);
    server->daemon = NULL;
}
