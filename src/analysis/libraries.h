/* Which closed library a kernel belongs to. */
#pragma once

/* Such as "cuBLAS", from a mangled name. NULL for any other kernel, or for no name. */
const char *library_of(const char *name);
