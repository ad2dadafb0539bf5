/* What one bundle does. Slots read the state from before it; their writes wait until it ends. */
#include "vliw/machine.h"

#include <inttypes.h>
#include <string.h>

/* So that each case of the switch is compiled for its own operator and width. */
#define SPECIALISED static inline __attribute__((always_inline))
#define RARE static __attribute__((cold, noinline))

enum {
    PREFETCH_BYTES = 2048, /* an unrolled kernel is far larger than the cache, and runs only once */
};

struct step {
    struct vliw_machine *machine;
    struct vliw_core *core;
    struct vliw_write *next_write;
};

#define fault(machine, fault_kind, ...)                                                            \
    ((machine)->fault.kind = (fault_kind), fail(&(machine)->fault.cause, __VA_ARGS__))

RARE void fault_range(struct vliw_machine *machine, const struct vliw_words *space, int64_t address,
                      unsigned count)
{
    machine->fault.kind = VLIW_OUT_OF_RANGE;
    error_set(&machine->fault.cause, "%s %" PRId64 " %s the %zu words of %s",
              count == 1 ? "address" : "the vector at", address,
              count == 1 ? "is outside" : "does not fit in", space->count,
              space == &machine->memory ? "memory" : "scratch");
}

SPECIALISED bool locate(struct step *step, const struct vliw_words *space, int64_t address,
                        unsigned count, uint32_t **words)
{
    if (address < 0 || (uint64_t)address + count > space->count) {
        fault_range(step->machine, space, address, count);
        return false;
    }
    *words = space->data + address;
    return true;
}

SPECIALISED bool read_scratch(struct step *step, int64_t address, unsigned count, uint32_t **words)
{
    return locate(step, &step->core->scratch, address, count, words);
}

SPECIALISED bool write_to(struct step *step, const struct vliw_words *space, int64_t address,
                          const uint32_t *words, unsigned count)
{
    struct vliw_write *write = step->next_write++;
    write->count = count;
    write->is_to_memory = space == &step->machine->memory;
    memcpy(write->words, words, count * sizeof *words);
    return locate(step, space, address, count, &write->target);
}

SPECIALISED bool write_scratch(struct step *step, int64_t address, const uint32_t *words,
                               unsigned count)
{
    return write_to(step, &step->core->scratch, address, words, count);
}

SPECIALISED bool write_word(struct step *step, int64_t address, uint32_t word)
{
    return write_scratch(step, address, &word, 1);
}

/* A sum too large to be an address or a bundle stays too large. */
static int64_t add_saturating(int64_t a, int64_t b)
{
    int64_t sum;
    if (__builtin_add_overflow(a, b, &sum))
        return b < 0 ? INT64_MIN : INT64_MAX;
    return sum;
}

SPECIALISED uint32_t calculate(enum vliw_opcode opcode, uint32_t a, uint32_t b)
{
    switch (opcode) {
    case VLIW_OP_ADD:
        return a + b;
    case VLIW_OP_SUBTRACT:
        return a - b;
    case VLIW_OP_MULTIPLY:
        return a * b;
    case VLIW_OP_DIVIDE:
        return a / b;
    case VLIW_OP_DIVIDE_UP:
        return a / b + (a % b != 0);
    case VLIW_OP_REMAINDER:
        return a % b;
    case VLIW_OP_XOR:
        return a ^ b;
    case VLIW_OP_AND:
        return a & b;
    case VLIW_OP_OR:
        return a | b;
    case VLIW_OP_SHIFT_LEFT:
        return b < 32 ? a << b : 0;
    case VLIW_OP_SHIFT_RIGHT:
        return b < 32 ? a >> b : 0;
    case VLIW_OP_LESS:
        return a < b;
    default:
        return a == b;
    }
}

SPECIALISED bool operate(struct step *step, const int64_t *operands, enum vliw_opcode opcode,
                         unsigned lanes)
{
    bool divides =
        opcode == VLIW_OP_DIVIDE || opcode == VLIW_OP_DIVIDE_UP || opcode == VLIW_OP_REMAINDER;
    uint32_t *a, *b, result[VLIW_LANES];
    if (!read_scratch(step, operands[1], lanes, &a) || !read_scratch(step, operands[2], lanes, &b))
        return false;
    for (unsigned lane = 0; lane < lanes; lane++) {
        if (divides && b[lane] == 0)
            return fault(step->machine, VLIW_ZERO_DIVISION,
                         "division by the zero at scratch address %" PRId64, operands[2] + lane);
        result[lane] = calculate(opcode, a[lane], b[lane]);
    }
    return write_scratch(step, operands[0], result, lanes);
}

SPECIALISED bool broadcast(struct step *step, const int64_t *operands)
{
    uint32_t *source, result[VLIW_LANES];
    if (!read_scratch(step, operands[1], 1, &source))
        return false;
    for (unsigned lane = 0; lane < VLIW_LANES; lane++)
        result[lane] = *source;
    return write_scratch(step, operands[0], result, VLIW_LANES);
}

SPECIALISED bool multiply_add(struct step *step, const int64_t *operands)
{
    uint32_t *a, *b, *c, result[VLIW_LANES];
    if (!read_scratch(step, operands[1], VLIW_LANES, &a) ||
        !read_scratch(step, operands[2], VLIW_LANES, &b) ||
        !read_scratch(step, operands[3], VLIW_LANES, &c))
        return false;
    for (unsigned lane = 0; lane < VLIW_LANES; lane++)
        result[lane] = a[lane] * b[lane] + c[lane];
    return write_scratch(step, operands[0], result, VLIW_LANES);
}

SPECIALISED bool load(struct step *step, int64_t destination, int64_t pointer, unsigned lanes)
{
    uint32_t *address, *words;
    return read_scratch(step, pointer, 1, &address) &&
           locate(step, &step->machine->memory, *address, lanes, &words) &&
           write_scratch(step, destination, words, lanes);
}

SPECIALISED bool store(struct step *step, int64_t pointer, int64_t source, unsigned lanes)
{
    uint32_t *address, *words;
    return read_scratch(step, pointer, 1, &address) && read_scratch(step, source, lanes, &words) &&
           write_to(step, &step->machine->memory, *address, words, lanes);
}

/* Only the chosen word is read, so the other's address may be anything. */
SPECIALISED bool choose(struct step *step, const int64_t *operands, unsigned lanes)
{
    uint32_t *condition, *chosen, result[VLIW_LANES];
    if (!read_scratch(step, operands[1], lanes, &condition))
        return false;
    for (unsigned lane = 0; lane < lanes; lane++) {
        int64_t source = operands[2 + (condition[lane] == 0)];
        if (!read_scratch(step, add_saturating(source, lane), 1, &chosen))
            return false;
        result[lane] = *chosen;
    }
    return write_scratch(step, operands[0], result, lanes);
}

SPECIALISED bool jump(struct step *step, int64_t target)
{
    if (target < 0)
        return fault(step->machine, VLIW_OUT_OF_RANGE, "jump to bundle %" PRId64, target);
    step->core->pc = (uint64_t)target;
    return true;
}

SPECIALISED bool jump_if(struct step *step, int64_t condition, int64_t target)
{
    uint32_t *word;
    return read_scratch(step, condition, 1, &word) && (*word == 0 || jump(step, target));
}

SPECIALISED bool trace_write(struct step *step, int64_t source)
{
    uint32_t *word;
    if (!read_scratch(step, source, 1, &word))
        return false;
    return array_push(&step->core->trace_buf, *word) ||
           fault(step->machine, VLIW_NO_MEMORY, "out of memory");
}

RARE void fault_check(struct vliw_machine *machine, const struct vliw_core *core, int64_t address,
                      const struct vliw_expectation *expected, unsigned lanes)
{
    const char *text = machine->program->text.data;
    for (unsigned lane = 0; lane < lanes; lane++) {
        if (!expected[lane].is_known) {
            machine->fault.kind = VLIW_UNKNOWN_KEY;
            error_set(&machine->fault.cause, "%s is not in the value trace",
                      text + expected[lane].key);
            return;
        }
    }

    struct buffer actual = {0}, wanted = {0}, keys = {0};
    for (unsigned lane = 0; lane < lanes; lane++) {
        const char *comma = lane > 0 ? ", " : "";
        buffer_printf(&actual, "%s%" PRIu32, comma, core->scratch.data[address + lane]);
        buffer_printf(&wanted, "%s%" PRId64, comma, expected[lane].value);
        buffer_printf(&keys, "%s%s", comma, text + expected[lane].key);
    }
    machine->fault.kind = VLIW_ASSERTION;
    if (lanes == 1)
        error_set(&machine->fault.cause, "%s != %s for %s at pc=%" PRIu64, buffer_string(&actual),
                  buffer_string(&wanted), buffer_string(&keys), core->pc);
    else
        error_set(&machine->fault.cause, "[%s] != [%s] for [%s] at pc=%" PRIu64 " loc=%" PRId64,
                  buffer_string(&actual), buffer_string(&wanted), buffer_string(&keys), core->pc,
                  address);
    buffer_free(&actual);
    buffer_free(&wanted);
    buffer_free(&keys);
}

SPECIALISED bool check(struct step *step, const int64_t *operands, unsigned lanes)
{
    if (!step->machine->enable_debug)
        return true;
    uint32_t *actual;
    if (!read_scratch(step, operands[0], lanes, &actual))
        return false;
    const struct vliw_expectation *expected =
        &step->machine->program->expectations.items[(size_t)operands[1]];
    for (unsigned lane = 0; lane < lanes; lane++) {
        if (!expected[lane].is_known || expected[lane].value != actual[lane]) {
            fault_check(step->machine, step->core, operands[0], expected, lanes);
            return false;
        }
    }
    return true;
}

RARE bool reach_malformed(struct vliw_machine *machine, const struct vliw_slot *slot)
{
    if (slot->engine == VLIW_DEBUG && !machine->enable_debug)
        return true;
    return fault(machine, (enum vliw_fault_kind)slot->operands[0], "%s",
                 machine->program->text.data + slot->operands[1]);
}

#define OPERATOR_CASES(id, name)                                                                   \
    case VLIW_OP_##id:                                                                             \
        return operate(step, operands, VLIW_OP_##id, 1);                                           \
    case VLIW_OP_VECTOR_##id:                                                                      \
        return operate(step, operands, VLIW_OP_##id, VLIW_LANES);

SPECIALISED bool execute_slot(struct step *step, const struct vliw_slot *slot)
{
    const int64_t *operands = slot->operands;
    struct vliw_core *core = step->core;
    uint32_t *word;
    switch ((enum vliw_opcode)slot->opcode) {
        VLIW_OPERATORS(OPERATOR_CASES)
    case VLIW_OP_VBROADCAST:
        return broadcast(step, operands);
    case VLIW_OP_MULTIPLY_ADD:
        return multiply_add(step, operands);
    case VLIW_OP_CONST:
        return write_word(step, operands[0], (uint32_t)operands[1]);
    case VLIW_OP_LOAD:
        return load(step, operands[0], operands[1], 1);
    case VLIW_OP_LOAD_OFFSET:
        return load(step, add_saturating(operands[0], operands[2]),
                    add_saturating(operands[1], operands[2]), 1);
    case VLIW_OP_VLOAD:
        return load(step, operands[0], operands[1], VLIW_LANES);
    case VLIW_OP_STORE:
        return store(step, operands[0], operands[1], 1);
    case VLIW_OP_VSTORE:
        return store(step, operands[0], operands[1], VLIW_LANES);
    case VLIW_OP_SELECT:
        return choose(step, operands, 1);
    case VLIW_OP_VSELECT:
        return choose(step, operands, VLIW_LANES);
    case VLIW_OP_ADD_IMM:
        return read_scratch(step, operands[1], 1, &word) &&
               write_word(step, operands[0], *word + (uint32_t)operands[2]);
    case VLIW_OP_COREID:
        return write_word(step, operands[0], core->id);
    case VLIW_OP_TRACE_WRITE:
        return trace_write(step, operands[0]);
    case VLIW_OP_JUMP:
        return jump(step, operands[0]);
    case VLIW_OP_JUMP_INDIRECT:
        return read_scratch(step, operands[0], 1, &word) && jump(step, *word);
    case VLIW_OP_COND_JUMP:
        return jump_if(step, operands[0], operands[1]);
    case VLIW_OP_COND_JUMP_REL:
        return jump_if(step, operands[0], add_saturating((int64_t)core->pc, operands[1]));
    case VLIW_OP_PAUSE:
        if (step->machine->enable_pause)
            core->state = VLIW_PAUSED;
        return true;
    case VLIW_OP_HALT:
        core->state = VLIW_STOPPED;
        return true;
    case VLIW_OP_COMPARE:
        return check(step, operands, 1);
    case VLIW_OP_VCOMPARE:
        return check(step, operands, VLIW_LANES);
    case VLIW_OP_MALFORMED:
        break;
    }
    return reach_malformed(step->machine, slot);
}

static inline void commit(const struct vliw_write *write)
{
    if (write->count == 1)
        *write->target = write->words[0];
    else
        memcpy(write->target, write->words, sizeof write->words);
}

SPECIALISED bool execute_bundle(struct vliw_machine *machine, struct vliw_core *core, size_t index,
                                bool is_observed)
{
    const struct vliw_bundle *bundle = &machine->program->bundles.items[index];
    const struct vliw_slot *const slots = &machine->program->slots.items[bundle->first_slot];
    const struct vliw_slot *const end = slots + bundle->slot_count;
    struct vliw_write writes[VLIW_PORTS]; /* a slot makes at most one, and only from a port */
    struct step step = {machine, core, writes};
    __builtin_prefetch((const void *)((uintptr_t)slots + PREFETCH_BYTES));

    const struct vliw_slot *slot = slots;
    for (; slot < end && execute_slot(&step, slot); slot++)
        core->issued[slot->port]++;

    bool faulted = slot < end;
    if (faulted) {
        machine->fault.core = core->id;
        machine->fault.bundle = index;
        machine->fault.slot = *slot++;
        step.next_write = writes;
    }
    for (const struct vliw_write *write = writes; write < step.next_write; write++)
        commit(write);

    if (is_observed) {
        struct vliw_executed executed = {
            .core = core,
            .cycle = machine->cycle,
            .slots = slots,
            .slot_count = (size_t)(slot - slots),
            .writes = writes,
            .write_count = (size_t)(step.next_write - writes),
        };
        machine->observe(machine->observer, &executed);
    }
    return !faulted;
}

bool vliw_step(struct vliw_machine *machine, struct vliw_core *core, size_t index)
{
    return execute_bundle(machine, core, index, machine->observe != NULL);
}

bool vliw_sprint(struct vliw_machine *machine, uint64_t cycle_limit)
{
    const struct vliw_program *program = machine->program;
    struct vliw_core *core = machine->cores;
    while (core->state == VLIW_RUNNING && core->pc < program->bundles.count &&
           machine->cycle < cycle_limit) {
        struct vliw_bundle bundle = program->bundles.items[core->pc];
        if (!bundle.is_built)
            break;
        if (!execute_bundle(machine, core, core->pc++, false))
            return false;
        machine->cycle += bundle.takes_cycle;
    }
    return true;
}
