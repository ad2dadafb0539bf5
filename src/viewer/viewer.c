#include "viewer/viewer.h"

#include "base/file.h"
#include "base/util.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define UI_PREFIX "/perfetto/"
#define HOSTED_UI "https://ui.perfetto.dev/"

enum {
    UI_FILE_LIMIT = 256 << 20,
};

#include "page.inc"

static const char *media_type(const char *path)
{
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".css", "text/css"},
        {".json", "application/json"},
        {".wasm", "application/wasm"},
        {".png", "image/png"},
        {".svg", "image/svg+xml"},
        {".woff2", "font/woff2"},
    };
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < COUNT_OF(types); i++) {
        if (strcmp(extension, types[i][0]) == 0)
            return types[i][1];
    }
    return "application/octet-stream";
}

static const char *file_name(void *path)
{
    return path;
}

static bool file_version(void *path, struct trace_version *version, struct error *err)
{
    return snapshot_version(path, version, err);
}

static bool file_content(void *path, const struct trace_version *version, struct buffer *content,
                         struct error *err)
{
    return snapshot_read(path, version, content, err);
}

struct viewer_source viewer_file_source(const char *path)
{
    return (struct viewer_source){file_name, file_version, file_content, (void *)path};
}

/* A refusal has a tag too, so that a file that stays incomplete is not read again and again. */
static void serve_trace(const struct viewer *viewer, const char *known_tag,
                        struct http_reply *reply)
{
    struct error err;
    struct trace_version version;
    if (!viewer->source.version(viewer->source.context, &version, &err)) {
        http_refuse(reply, HTTP_NOT_FOUND, err.message);
        return;
    }
    snprintf(reply->tag, sizeof reply->tag, "%s", version.tag);
    reply->type = media_type(".json");
    if (strcmp(known_tag, version.tag) == 0)
        reply->status = HTTP_NOT_MODIFIED;
    else if (!viewer->source.read(viewer->source.context, &version, &reply->body, &err))
        http_refuse(reply, HTTP_UNAVAILABLE, err.message);
}

static void serve_modification_time(const struct viewer *viewer, struct http_reply *reply)
{
    struct error err;
    struct trace_version version;
    struct tm local;
    char text[64] = "";
    if (!viewer->source.version(viewer->source.context, &version, &err)) {
        http_refuse(reply, HTTP_NOT_FOUND, err.message);
        return;
    }
    if (localtime_r(&version.modified, &local))
        strftime(text, sizeof text, "%F %T", &local);
    buffer_puts(&reply->body, text);
}

/* Fails for anything that is not a regular file inside the folder, once links are followed. */
static bool find_ui_file(const char *folder, const char *name, char resolved[PATH_MAX])
{
    char path[PATH_MAX];
    struct stat status;
    size_t length = strlen(folder);
    return snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path &&
           realpath(path, resolved) && strncmp(resolved, folder, length) == 0 &&
           resolved[length] == '/' && stat(resolved, &status) == 0 && S_ISREG(status.st_mode);
}

static void serve_ui_file(const struct viewer *viewer, const char *name, struct http_reply *reply)
{
    char path[PATH_MAX];
    struct error err;
    if (name[0] == '\0')
        name = "index.html";
    reply->type = media_type(name);
    if (!find_ui_file(viewer->ui_folder, name, path))
        http_refuse(reply, HTTP_NOT_FOUND, "The Perfetto folder has no such file.");
    else if (!file_read(path, UI_FILE_LIMIT, &reply->body, &err))
        http_refuse(reply, HTTP_UNAVAILABLE, err.message);
}

static void serve_text(struct http_reply *reply, const char *type, const char *text)
{
    reply->type = type;
    buffer_puts(&reply->body, text);
}

static void answer(void *context, const struct http_request *request, struct http_reply *reply)
{
    const struct viewer *viewer = context;
    const char *path = request->path;
    if (strcmp(path, "/") == 0)
        serve_text(reply, media_type(".html"), index_html);
    else if (strcmp(path, "/launcher.js") == 0)
        serve_text(reply, media_type(".js"), launcher_js);
    else if (strcmp(path, "/trace-name") == 0)
        serve_text(reply, NULL, viewer->source.name(viewer->source.context));
    else if (strcmp(path, "/ui-address") == 0)
        serve_text(reply, NULL, viewer->ui_folder[0] ? UI_PREFIX : HOSTED_UI);
    else if (strcmp(path, "/trace.json") == 0)
        serve_trace(viewer, request->known_tag, reply);
    else if (strcmp(path, "/mtime") == 0)
        serve_modification_time(viewer, reply);
    else if (viewer->ui_folder[0] && strncmp(path, UI_PREFIX, strlen(UI_PREFIX)) == 0)
        serve_ui_file(viewer, path + strlen(UI_PREFIX), reply);
    else
        http_refuse(reply, HTTP_NOT_FOUND, "There is no such page.");
}

bool viewer_start(struct viewer *viewer, struct viewer_source source, const char *ui_folder,
                  uint16_t port, struct error *err)
{
    *viewer = (struct viewer){
        .source = source,
        .server = {.answer = answer, .context = viewer, .port = port},
    };
    char index[PATH_MAX];
    if (ui_folder && !realpath(ui_folder, viewer->ui_folder))
        return fail(err, "%s: %s", ui_folder, strerror(errno));
    if (ui_folder && !find_ui_file(viewer->ui_folder, "index.html", index))
        return fail(err, "%s is not a copy of the Perfetto UI: it has no index.html", ui_folder);
    return http_start(&viewer->server, err);
}

void viewer_stop(struct viewer *viewer)
{
    http_stop(&viewer->server);
}
