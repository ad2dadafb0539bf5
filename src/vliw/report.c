#include "vliw/report.h"

#include "base/util.h"

#include <inttypes.h>

enum {
    MOST_WARNINGS = 5,
};

struct usage {
    uint64_t slots;
    uint64_t fewest_cycles; /* that the busiest core's slots would take, packed without a gap */
};

static struct usage measure(const struct vliw_machine *machine,
                            const struct vliw_engine_info *engine)
{
    struct usage usage = {0};
    for (size_t id = 0; id < machine->core_count; id++) {
        uint64_t slots = 0;
        for (unsigned i = 0; i < engine->port_count; i++)
            slots += machine->cores[id].issued[engine->first_port + i];
        usage.slots += slots;
        usage.fewest_cycles = max_u64(usage.fewest_cycles, divide_up(slots, engine->port_count));
    }
    return usage;
}

/* Slots fill an engine's ports from the first, so the ports never used are the last ones. */
static unsigned count_used_ports(const struct vliw_machine *machine,
                                 const struct vliw_engine_info *engine)
{
    unsigned used = 0;
    for (size_t id = 0; id < machine->core_count; id++) {
        while (used < engine->port_count &&
               machine->cores[id].issued[engine->first_port + used] > 0)
            used++;
    }
    return used;
}

static void report_engine(struct buffer *out, const struct vliw_machine *machine,
                          const struct vliw_engine_info *engine, struct usage usage)
{
    uint64_t offered = machine->cycle * machine->core_count * engine->port_count;
    buffer_printf(out, "%-6s %12" PRIu64 " %12" PRIu64 " %6.1f%% %14" PRIu64, engine->name,
                  usage.slots, offered - usage.slots, 100.0 * (double)usage.slots / (double)offered,
                  usage.fewest_cycles);

    unsigned first_unused = count_used_ports(machine, engine);
    if (first_unused < engine->port_count)
        buffer_printf(out, "  %s-%u", engine->name, first_unused);
    if (first_unused + 1 < engine->port_count)
        buffer_printf(out, " to %s-%u", engine->name, engine->port_count - 1);
    buffer_putc(out, '\n');
}

void vliw_report_usage(struct buffer *out, const struct vliw_machine *machine)
{
    buffer_printf(out, "Cycles: %" PRIu64 "\n", machine->cycle);
    if (machine->cycle == 0)
        return;

    buffer_printf(out, "\n%-6s %12s %12s %7s %14s  %s\n", "Engine", "Slots used", "Slots idle",
                  "Busy", "Fewest cycles", "Never used");
    const char *bounding_engine = NULL;
    uint64_t bound = 0;
    for (const struct vliw_engine_info *engine = vliw_engines; engine->port_count > 0; engine++) {
        struct usage usage = measure(machine, engine);
        report_engine(out, machine, engine, usage);
        if (usage.fewest_cycles > bound) {
            bound = usage.fewest_cycles;
            bounding_engine = engine->name;
        }
    }
    if (bounding_engine)
        buffer_printf(out,
                      "\nBound by %s: no schedule of these slots takes fewer than %" PRIu64
                      " of the %" PRIu64 " cycles.\n",
                      bounding_engine, bound, machine->cycle);
}

void vliw_report_malformed(struct buffer *out, const struct vliw_program *program)
{
    size_t found = 0;
    for (size_t index = 0; index < program->bundles.count; index++) {
        const struct vliw_bundle *bundle = &program->bundles.items[index];
        for (size_t i = 0; i < bundle->slot_count; i++) {
            const struct vliw_slot *slot = &program->slots.items[bundle->first_slot + i];
            if (slot->opcode != VLIW_OP_MALFORMED || ++found > MOST_WARNINGS)
                continue;
            buffer_puts(out, "Warning: ");
            vliw_describe_place(out, index, slot->engine, slot->position);
            buffer_printf(out, " (not executed): %s\n", program->text.data + slot->operands[1]);
        }
    }
    if (found > MOST_WARNINGS)
        buffer_printf(out, "Warning: and %zu more malformed slots\n", found - MOST_WARNINGS);
}
