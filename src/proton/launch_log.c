#include "proton/launch_log.h"

#include "trace/input.h"
#include "trace/record.h"

#include <inttypes.h>

/* Gives the product of the "x,y,z" that follows the label. */
static bool find_volume(struct span line, const char *label, uint64_t *volume, struct error *err)
{
    bool ok = span_take_through(&line, label);
    *volume = 1;
    for (int axis = 0; ok && axis < 3; axis++) {
        uint64_t size;
        ok = axis == 0 || span_take(&line, ",");
        line = span_trim(line);
        ok = ok && span_take_number(&line, 10, &size) && size > 0 &&
             !__builtin_mul_overflow(*volume, size, volume);
    }
    return ok || fail(err, "the LAUNCH line has no '%s X,Y,Z'", label);
}

static bool read_line(struct span line, uint64_t checksum, struct logged_launch *launch,
                      struct error *err)
{
    struct span name = line;
    struct span rest = line;
    uint64_t found;
    if (!span_take_through(&name, "LAUNCH") || !span_take_through(&rest, "kernel hash 0x") ||
        !span_take_number(&rest, 16, &found) || found != checksum || launch->count++ > 0)
        return true;

    uint64_t ctas;
    uint64_t threads;
    if (!find_volume(line, "grid size", &ctas, err) ||
        !find_volume(line, "block size", &threads, err))
        return false;
    launch->warps_per_cta = (threads - 1) / WARP_LANES + 1;

    const char *after_name = " - kernel hash";
    bool is_named = span_take_through(&name, "Kernel name ");
    rest = name;
    if (is_named && span_take_through(&rest, after_name))
        buffer_append(&launch->kernel_name, name.text, name.size - rest.size - strlen(after_name));
    return true;
}

static bool read_lines(struct input *input, uint64_t checksum, struct logged_launch *launch,
                       struct error *err)
{
    for (struct span line; input_next_line(input, &line, err);) {
        if (!line.text)
            return true;
        if (!read_line(line, checksum, launch, err))
            break;
    }
    return fail_at(err, "%s: line %" PRIu64, input->name, input->line_number);
}

bool launch_log_find(const char *path, uint64_t checksum, struct logged_launch *launch,
                     struct error *err)
{
    struct input input;
    bool ok = input_open(&input, path, err) && read_lines(&input, checksum, launch, err);
    input_close(&input);
    return ok;
}
