/* Starts the session of a traced process, or resumes it in that process's finisher. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Loads the settings, claims the output folder and opens the main log. False if that is fatal. */
bool session_start(struct error *err);

/* For the finisher, which goes on with the log and the manifest of a process that has ended. That
   process describes itself, and thereby creates its manifest. */
void session_describe(struct buffer *strings);
bool session_load_settings(void);
void session_resume(const char *strings);
