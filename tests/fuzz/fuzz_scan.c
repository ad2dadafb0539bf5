/* Whatever the line scanner accepts, json-c must accept and read alike. */
#include "../support/json_c_oracle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span rest = {(const char *)data, size};
    for (struct span line; span_take_item(&rest, '\n', &line);) {
        /* json-c ends a name at a NUL, and has its own way with half a surrogate pair. */
        bool is_comparable = !memmem(line.text, line.size, "\\u0000", 6) &&
                             !memmem(line.text, line.size, "\\ud", 3) &&
                             !memmem(line.text, line.size, "\\uD", 3);
        if (!oracle_judge(line).agree && is_comparable)
            abort();
    }
    return 0;
}
