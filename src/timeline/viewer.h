/* Serves a trace file to Perfetto, through a page that sends it again whenever it changes.
 *
 * The server has a thread of its own, so the caller is free to rewrite the file meanwhile. */
#pragma once

#include "timeline/http.h"

#include <limits.h>

struct viewer {
    const char *trace_path;
    char ui_folder[PATH_MAX]; /* resolved; empty for the UI at ui.perfetto.dev */
    struct http_server server;
};

/* The trace need not exist yet, and `ui_folder` may be NULL. `server.port` is then the port. */
bool viewer_start(struct viewer *viewer, const char *trace_path, const char *ui_folder,
                  uint16_t port, struct error *err);

void viewer_stop(struct viewer *viewer);
