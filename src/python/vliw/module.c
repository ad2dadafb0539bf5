/* cutracer.vliw._core: runs a Python Machine on the C simulator. _core.pyi has the signatures. */
#include "python/vliw/bundles.h"
#include "python/vliw/mirror.h"
#include "vliw/tracer.h"

enum {
    CYCLES_BETWEEN_SIGNAL_CHECKS = 1 << 14,
};

/* One call's copy of the machine. The Python objects are borrowed from the call's arguments. */
struct session {
    PyObject *source;
    PyObject *cores; /* a tuple */
    PyObject *bundles;
    PyObject *value_trace;

    struct vliw_program program;
    struct vliw_machine machine;
    struct vliw_variables variables;
    struct vliw_tracer tracer;
    struct chrome_trace trace;
};

/* Users may change the program and the value trace between calls, so each call builds afresh, and
   only the bundles that it reaches. */
static bool build_on_demand(void *context, size_t index)
{
    struct session *session = context;
    PyObject *bundle =
        PyErr_Occurred() ? NULL : PySequence_GetItem(session->bundles, (Py_ssize_t)index);
    bool ok = bundle && build_bundle(&session->program, index, bundle,
                                     session->machine.enable_debug ? session->value_trace : NULL);
    Py_XDECREF(bundle);
    return ok;
}

static bool session_open(struct session *session)
{
    session->program.build_on_demand = build_on_demand;
    session->program.context = session;
    session->machine.program = &session->program;
    Py_ssize_t length = PySequence_Size(session->bundles);
    return length >= 0 &&
           (vliw_program_extend(&session->program, (size_t)length) || PyErr_NoMemory()) &&
           mirror_open(&session->machine, session->source, session->cores);
}

static void session_close(struct session *session)
{
    vliw_program_free(&session->program);
    vliw_machine_free(&session->machine);
    vliw_variables_free(&session->variables);
    vliw_tracer_free(&session->tracer);
    chrome_free(&session->trace);
}

static PyObject *core_at(const struct session *session, size_t index)
{
    return PyTuple_GetItem(session->cores, (Py_ssize_t)index);
}

static bool drain_to_python(void *write, const char *bytes, size_t count)
{
    PyObject *text =
        PyErr_Occurred() ? NULL : PyUnicode_FromStringAndSize(bytes, (Py_ssize_t)count);
    PyObject *result = text ? PyObject_CallFunctionObjArgs(write, text, NULL) : NULL;
    Py_XDECREF(text);
    Py_XDECREF(result);
    return result != NULL;
}

static bool open_trace(struct session *session, PyObject *scratch_map, PyObject *write)
{
    session->trace = (struct chrome_trace){.drain = drain_to_python, .context = write};
    return mirror_variables(&session->variables, scratch_map);
}

static bool flush_trace(struct session *session)
{
    chrome_flush(&session->trace);
    if (session->trace.pending.failed)
        PyErr_NoMemory();
    return !PyErr_Occurred();
}

/* `_core.Fault` of _core.pyi. */
static PyObject *describe_fault(const struct vliw_machine *machine)
{
#define FAULT_EXCEPTION(id, exception) [id] = PyExc_##exception,
    PyObject *const exceptions[] = {VLIW_FAULTS(FAULT_EXCEPTION)};
    const struct vliw_fault *fault = &machine->fault;
    bool is_failed_check = fault->slot.engine == VLIW_DEBUG &&
                           fault->slot.opcode != VLIW_OP_MALFORMED &&
                           fault->kind != VLIW_OUT_OF_RANGE;
    struct buffer text = {0};
    vliw_describe_fault(&text, machine);
    const char *message = buffer_string(&text);
    PyObject *result =
        Py_BuildValue("ONInL", exceptions[fault->kind],
                      PyUnicode_DecodeUTF8(message, (Py_ssize_t)text.size, "replace"), fault->core,
                      (Py_ssize_t)fault->bundle, is_failed_check ? fault->slot.position : -1LL);
    buffer_free(&text);
    return result;
}

static bool load_everything(struct session *session)
{
    struct vliw_machine *machine = &session->machine;
    for (size_t i = 0; i < machine->core_count; i++) {
        struct vliw_words *scratch = &machine->cores[i].scratch;
        if (!mirror_load(scratch, core_at(session, i), "scratch", 0, scratch->count))
            return false;
    }
    return mirror_load(&machine->memory, session->source, "mem", 0, machine->memory.count);
}

static bool store_everything(struct session *session)
{
    const struct vliw_machine *machine = &session->machine;
    for (size_t i = 0; i < machine->core_count; i++) {
        if (!mirror_store(&machine->cores[i].scratch, core_at(session, i), "scratch") ||
            !mirror_store_control(&machine->cores[i], core_at(session, i)))
            return false;
    }
    return mirror_store(&machine->memory, session->source, "mem") &&
           set_count(session->source, "cycle", machine->cycle);
}

static PyObject *run_to_rest(struct session *session)
{
    struct vliw_machine *machine = &session->machine;
    enum vliw_outcome outcome;
    vliw_resume(machine);
    do
        outcome = vliw_run(machine, machine->cycle + CYCLES_BETWEEN_SIGNAL_CHECKS);
    while (outcome == VLIW_OUT_OF_CYCLES && !PyErr_Occurred() && PyErr_CheckSignals() == 0);

    /* After Ctrl-C, too, the Machine shows where it had got to. */
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    bool ok = store_everything(session) && flush_trace(session);
    if (type)
        PyErr_Restore(type, value, traceback);
    if (type || !ok)
        return NULL;
    return outcome == VLIW_FAULTED ? describe_fault(machine) : Py_NewRef(Py_None);
}

static bool attach_tracer(struct session *session, PyObject *scratch_map, PyObject *write)
{
    return open_trace(session, scratch_map, write) &&
           (vliw_tracer_attach(&session->tracer, &session->machine, &session->variables,
                               &session->trace) ||
            PyErr_NoMemory());
}

static PyObject *run(PyObject *module, PyObject *args)
{
    (void)module;
    struct session session = {0};
    PyObject *scratch_map, *write, *result = NULL;
    if (PyArg_ParseTuple(args, "OO!OOOO", &session.source, &PyTuple_Type, &session.cores,
                         &session.bundles, &session.value_trace, &scratch_map, &write) &&
        session_open(&session) && load_everything(&session) &&
        (write == Py_None || attach_tracer(&session, scratch_map, write)))
        result = run_to_rest(&session);
    session_close(&session);
    return result;
}

/* Copies in only what one slot can read, so that a step costs little however large the state. */
static bool load_for_slot(struct session *session, const struct vliw_slot *slot)
{
    struct vliw_words *scratch = &session->machine.cores->scratch;
    const struct vliw_opcode_info *info = &vliw_opcodes[slot->opcode];
    uint64_t address = 0;
    for (unsigned i = 0; i < info->operand_count; i++) {
        char kind = info->operands[i];
        if (kind == 'k' || kind == '?')
            continue;
        address = (uint64_t)slot->operands[i] + (kind == 'o' ? (uint64_t)slot->operands[2] : 0);
        if (!mirror_load(scratch, core_at(session, 0), "scratch", (int64_t)address,
                         kind == 'v' ? VLIW_LANES : 1))
            return false;
    }

    /* A load's last address is that of its pointer. */
    if (slot->engine != VLIW_LOAD || slot->opcode == VLIW_OP_CONST || address >= scratch->count)
        return true;
    return mirror_load(&session->machine.memory, session->source, "mem", scratch->data[address],
                       slot->opcode == VLIW_OP_VLOAD ? VLIW_LANES : 1);
}

struct write_log {
    const struct vliw_machine *machine;
    PyObject *scratch_writes;
    PyObject *memory_writes;
};

static void log_writes(void *observer, const struct vliw_executed *executed)
{
    const struct write_log *log = observer;
    for (size_t i = 0; i < executed->write_count; i++) {
        const struct vliw_write *write = &executed->writes[i];
        const struct vliw_words *space =
            write->is_to_memory ? &log->machine->memory : &executed->core->scratch;
        for (unsigned lane = 0; lane < write->count && !PyErr_Occurred(); lane++) {
            PyObject *address = PyLong_FromSsize_t(write->target - space->data + lane);
            PyObject *word = PyLong_FromUnsignedLong(write->words[lane]);
            if (address && word)
                PyObject_SetItem(write->is_to_memory ? log->memory_writes : log->scratch_writes,
                                 address, word);
            Py_XDECREF(address);
            Py_XDECREF(word);
        }
    }
}

static PyObject *step_once(struct session *session, struct write_log *log)
{
    struct vliw_machine *machine = &session->machine;
    if (!build_on_demand(session, 0))
        return NULL;
    for (size_t i = 0; i < session->program.bundles.items[0].slot_count; i++) {
        const struct vliw_slot *slot = &session->program.slots.items[i];
        if (slot->opcode != VLIW_OP_MALFORMED && !load_for_slot(session, slot))
            return NULL;
    }

    uint64_t pc = machine->cores->pc;
    machine->observe = log_writes;
    machine->observer = log;
    bool ok = vliw_step(machine, machine->cores, 0);
    if (PyErr_Occurred() || !mirror_store_control(machine->cores, core_at(session, 0)))
        return NULL;
    machine->fault.bundle = pc > 0 ? pc - 1 : 0;
    return ok ? Py_NewRef(Py_None) : describe_fault(machine);
}

static PyObject *step(PyObject *module, PyObject *args)
{
    (void)module;
    struct session session = {0};
    struct write_log log = {.machine = &session.machine};
    PyObject *core, *bundle, *result = NULL;
    if (PyArg_ParseTuple(args, "OOOOOO", &session.source, &core, &bundle, &session.value_trace,
                         &log.scratch_writes, &log.memory_writes) &&
        (session.cores = PyTuple_Pack(1, core)) && (session.bundles = PyTuple_Pack(1, bundle)) &&
        session_open(&session))
        result = step_once(&session, &log);
    Py_XDECREF(session.cores);
    Py_XDECREF(session.bundles);
    session_close(&session);
    return result;
}

static PyObject *trace_tracks(PyObject *module, PyObject *args)
{
    (void)module;
    struct session session = {0};
    unsigned core_count;
    PyObject *scratch_map, *write;
    bool ok = PyArg_ParseTuple(args, "IOO", &core_count, &scratch_map, &write) &&
              open_trace(&session, scratch_map, write);
    if (ok) {
        vliw_trace_tracks(&session.trace, core_count, &session.variables);
        ok = flush_trace(&session);
    }
    session_close(&session);
    return ok ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef methods[] = {
    {"run", run, METH_VARARGS, NULL},
    {"step", step, METH_VARARGS, NULL},
    {"trace_tracks", trace_tracks, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_core", .m_methods = methods};

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
    return PyModuleDef_Init(&definition);
}
