/* CLP archives, through YScope's `clp-s` program. An archive is a folder. */
#pragma once

#include "base/error.h"

/* Makes `archive` from an NDJSON file, in place of any earlier archive. The file stays. */
bool clp_compress(const char *ndjson_path, const char *archive, struct error *err);

/* Unpacks `archive` to a nameless file under TMPDIR. Returns a descriptor from which to read its
   NDJSON lines in their first order, or -1. The keys within a line may have moved. */
int clp_open_lines(const char *archive, struct error *err);
