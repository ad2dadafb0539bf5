/* Starts the session of a traced process, or resumes it in that process's finisher. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/span.h"

/* Loads the settings, claims the output folder and opens the main log. False if that is fatal. */
bool session_start(struct error *err);

/* For the journal, as terminated strings: the folder as it is shown, and then the name and value of
   each setting that was given. */
void session_describe(struct buffer *strings);

/* For the finisher. `stored` is what follows the folder there, and is not trusted. */
bool session_load_settings(struct span stored, struct error *err);

/* Goes on with the log of a process that has ended. The folders are not copied. */
void session_resume(const char *own_folder, const char *shown_folder, const char *log);
