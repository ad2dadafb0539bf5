/* Reads the "program" array of a program file. */
#pragma once

#include "vliw/json_stream.h"
#include "vliw/program.h"

/* Each expectation gets its key, and is left unknown. Errors name the bundle and the slot. */
bool vliw_read_bundles(struct json_stream *stream, struct vliw_program *program);

/* Appends a key of the value trace as Python shows it. Equal keys, and only they, spell alike. */
bool vliw_spell_key(struct buffer *out, struct json_object *key, struct error *err);
