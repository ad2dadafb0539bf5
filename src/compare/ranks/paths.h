/* Tells whether the threads of two launches took the same paths, and if not, where they parted.
 *
 * A thread's *path* is the sequence of its steps. Unlike a warp's records, that does not depend on
 * how divergent lanes took turns. */
#pragma once

#include "trace/reader.h"

/* Appends {"fingerprint":number,"incomplete":text or null}. Equal paths give equal fingerprints. */
bool paths_fingerprint(const char *path, const struct trace_reader_options *options,
                       struct buffer *json, struct error *err);

/* Appends null, or an object about the first thread whose paths differ: `warp`, `lane`,
   `differing_warps`, its last common instruction as `after`, and its next in each trace as
   `instruction` and `expected`. Any of the last three may be null. */
bool paths_first_difference(const char *path, const char *usual_path,
                            const struct trace_reader_options *options, struct buffer *json,
                            struct error *err);
