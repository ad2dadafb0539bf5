#pragma once

/* The C++ name that `symbol` stands for, or a copy of it. The caller frees the result. */
char *demangle(const char *symbol);
