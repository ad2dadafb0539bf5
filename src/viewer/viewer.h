/* Serves a trace file to Perfetto, through a page that sends it again whenever it changes.
 *
 * The server has a thread of its own, so the caller is free to rewrite the file meanwhile. */
#pragma once

#include "viewer/http.h"
#include "viewer/snapshot.h"

#include <limits.h>

/* Where the trace comes from. `read` follows `version`, as in snapshot.h. */
struct viewer_source {
    const char *(*name)(void *context);
    bool (*version)(void *context, struct trace_version *version, struct error *err);
    bool (*read)(void *context, const struct trace_version *version, struct buffer *content,
                 struct error *err);
    void *context;
};

/* A Chrome JSON file, which need not exist yet. */
struct viewer_source viewer_file_source(const char *path);

struct viewer {
    struct viewer_source source;
    char ui_folder[PATH_MAX]; /* resolved; empty for the UI at ui.perfetto.dev */
    struct http_server server;
};

/* `ui_folder` may be NULL. `server.port` is then the port. */
bool viewer_start(struct viewer *viewer, struct viewer_source source, const char *ui_folder,
                  uint16_t port, struct error *err);

void viewer_stop(struct viewer *viewer);
