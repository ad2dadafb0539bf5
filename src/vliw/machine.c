#include "vliw/machine.h"

#include <stdlib.h>

bool vliw_words_allocate(struct vliw_words *words, size_t count)
{
    words->data = calloc(count + 1, sizeof *words->data); /* never of size zero */
    words->count = words->data ? count : 0;
    return words->data != NULL;
}

bool vliw_machine_add_cores(struct vliw_machine *machine, size_t count, size_t scratch_size)
{
    machine->cores = calloc(count + 1, sizeof *machine->cores);
    if (!machine->cores)
        return false;
    machine->core_count = count;
    for (size_t id = 0; id < count; id++) {
        machine->cores[id] = (struct vliw_core){.id = id, .state = VLIW_RUNNING};
        if (!vliw_words_allocate(&machine->cores[id].scratch, scratch_size))
            return false;
    }
    return true;
}

void vliw_machine_free(struct vliw_machine *machine)
{
    for (size_t id = 0; id < machine->core_count; id++) {
        free(machine->cores[id].scratch.data);
        array_free(&machine->cores[id].trace_buf);
    }
    free(machine->cores);
    free(machine->memory.data);
}

bool vliw_resume(struct vliw_machine *machine)
{
    bool any = false;
    for (size_t id = 0; id < machine->core_count; id++) {
        if (machine->cores[id].state == VLIW_PAUSED) {
            machine->cores[id].state = VLIW_RUNNING;
            any = true;
        }
    }
    return any;
}

static inline const struct vliw_bundle *fetch(struct vliw_program *program, size_t index)
{
    const struct vliw_bundle *bundle = &program->bundles.items[index];
    return bundle->is_built || program->build_on_demand(program->context, index) ? bundle : NULL;
}

/* Rounds that cost nothing may still run at the cycle limit. Returns false, with the reason, if
   the next one may not. */
static bool next_round_is_free(struct vliw_machine *machine, enum vliw_outcome *reason)
{
    for (size_t id = 0; id < machine->core_count; id++) {
        const struct vliw_core *core = &machine->cores[id];
        if (core->state != VLIW_RUNNING || core->pc >= machine->program->bundles.count)
            continue;
        const struct vliw_bundle *bundle = fetch(machine->program, core->pc);
        if (!bundle || bundle->takes_cycle) {
            *reason = bundle ? VLIW_OUT_OF_CYCLES : VLIW_ABANDONED;
            return false;
        }
    }
    return true;
}

enum vliw_outcome vliw_run(struct vliw_machine *machine, uint64_t cycle_limit)
{
    struct vliw_program *program = machine->program;
    struct vliw_core *const end = machine->cores + machine->core_count;
    bool can_sprint = machine->core_count == 1 && !machine->observe;
    for (bool any_ran = true; any_ran;) {
        enum vliw_outcome reason;
        if (can_sprint && !vliw_sprint(machine, cycle_limit))
            return VLIW_FAULTED;
        if (machine->cycle >= cycle_limit && !next_round_is_free(machine, &reason))
            return reason;

        bool takes_cycle = false;
        any_ran = false;
        for (struct vliw_core *core = machine->cores; core < end; core++) {
            if (core->state != VLIW_RUNNING)
                continue;
            if (core->pc >= program->bundles.count) {
                core->state = VLIW_STOPPED;
                continue;
            }
            const struct vliw_bundle *bundle = fetch(program, core->pc);
            if (!bundle)
                return VLIW_ABANDONED;
            if (!vliw_step(machine, core, core->pc++))
                return VLIW_FAULTED;
            takes_cycle |= bundle->takes_cycle;
            any_ran = true;
        }
        machine->cycle += takes_cycle;
    }
    return VLIW_AT_REST;
}

void vliw_describe_fault(struct buffer *out, const struct vliw_machine *machine)
{
    const struct vliw_fault *fault = &machine->fault;
    if (machine->core_count > 1)
        buffer_printf(out, "core %u, ", fault->core);
    vliw_describe_place(out, fault->bundle, fault->slot.engine, fault->slot.position);
    buffer_printf(out, ": %s", fault->cause.message);
}
