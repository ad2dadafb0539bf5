/* Where in the program a launch came from. See "Origins" in docs/reference/output-folder.md. */
#pragma once

#include "base/array.h"
#include "base/json/value.h"

/* Any of it may be NULL or 0. */
struct call_site {
    char *file;
    uint32_t line;
    char *function;
    char *operation; /* PyTorch's operator */
    char *module;    /* the classes of the nn.Modules that are running, outermost first */
};

/* A native call whose line has not been looked up. */
struct caller {
    char *object;
    uint64_t address;  /* as in the object's debug information */
    uint64_t modified; /* the object's time, in seconds, which tells if it was built again */
};

/* Owns its strings. Start from all zeros. */
struct origin {
    struct call_site at;
    char *backward;               /* the autograd node that is running, or NULL */
    struct call_site forward;     /* the call that made that node */
    struct call_site generated;   /* in Inductor's code, until the model's line is looked up */
    ARRAY(char *) frames;         /* of Python, outermost first */
    ARRAY(struct caller) callers; /* innermost first; only if there are no frames */
    char *kernel;                 /* with callers: its host function is one of them */
};

/* The site to show: the forward call if that is known, or else the launch's own. The first call
   looks up a line of C++ or of a compiled model, which is slow. */
const struct call_site *origin_site(struct origin *origin);

/* Appends words such as "train.py:31 in step (aten::log, in Net > Block)", or none. */
void origin_describe(struct origin *origin, struct buffer *text);

/* The members of a manifest's line, but for `type` and `id`. */
void origin_put(struct buffer *json, const struct origin *origin);

/* From a tidy object that has those members. */
void origin_read(struct origin *origin, struct span object);

void origin_free(struct origin *origin);
