#include "python/vliw/bundles.h"

#include <string.h>

/* Turns a failed conversion into a fault, for the time when the slot is reached. Exceptions such
   as KeyboardInterrupt stay set. */
static void forgive(void)
{
    if (PyErr_ExceptionMatches(PyExc_Exception))
        PyErr_Clear();
}

static void reject(struct vliw_builder *builder, const char *wanted, PyObject *found)
{
    forgive();
    PyObject *shown = PyErr_Occurred() ? NULL : PyObject_ASCII(found);
    const char *text = shown ? PyUnicode_AsUTF8AndSize(shown, NULL) : NULL;
    if (text)
        vliw_build_fault(builder, VLIW_WRONG_TYPE, "expected %s, not %.160s", wanted, text);
    Py_XDECREF(shown);
}

/* Beyond 64 bits, an immediate that wraps keeps its low word, and anything else stays too large. */
static bool read_integer(PyObject *object, bool wraps, int64_t *number)
{
    int overflow;
    *number = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow && wraps)
        *number = (uint32_t)PyLong_AsUnsignedLongLongMask(object);
    else if (overflow)
        *number = overflow < 0 ? INT64_MIN : INT64_MAX;
    return *number != -1 || !PyErr_Occurred();
}

/* Python looks the key up again to word a failure, so any trouble here may pass for a miss. */
static void expect(struct vliw_builder *builder, PyObject *value_trace, PyObject *key)
{
    struct vliw_expectation expectation = {0};
    PyObject *value = key ? PyObject_GetItem(value_trace, key) : NULL;
    expectation.is_known = value && read_integer(value, false, &expectation.value);
    if (!expectation.is_known)
        forgive();
    Py_XDECREF(value);
    vliw_build_expectation(builder, expectation);
}

static bool read_keys(struct vliw_builder *builder, enum vliw_opcode opcode, PyObject *keys,
                      PyObject *value_trace, int64_t *first_expectation)
{
    *first_expectation = (int64_t)builder->program->expectations.count;
    if (opcode == VLIW_OP_COMPARE) {
        expect(builder, value_trace, keys);
        return true;
    }
    if (PySequence_Size(keys) != VLIW_LANES)
        return false;
    for (Py_ssize_t lane = 0; lane < VLIW_LANES && !PyErr_Occurred(); lane++) {
        PyObject *key = PySequence_GetItem(keys, lane);
        expect(builder, value_trace, key);
        Py_XDECREF(key);
    }
    return true;
}

static void build_operands(struct vliw_builder *builder, enum vliw_opcode opcode, PyObject *tuple,
                           PyObject *value_trace)
{
    const struct vliw_opcode_info *info = &vliw_opcodes[opcode];
    int64_t operands[VLIW_MAX_OPERANDS] = {0};
    for (unsigned i = 0; i < info->operand_count; i++) {
        PyObject *operand = PyTuple_GetItem(tuple, i + 1);
        bool is_key = info->operands[i] == '?';
        bool wraps =
            info->operands[i] == 'k' && (opcode == VLIW_OP_CONST || opcode == VLIW_OP_ADD_IMM);
        if (is_key ? !read_keys(builder, opcode, operand, value_trace, &operands[i])
                   : !read_integer(operand, wraps, &operands[i])) {
            reject(builder, is_key ? "a list of 8 keys" : "an integer", operand);
            return;
        }
    }
    vliw_build_slot(builder, opcode, operands);
}

static void build_slot(struct vliw_builder *builder, PyObject *slot, PyObject *value_trace)
{
    PyObject *tuple = PyUnicode_Check(slot) ? NULL : PySequence_Tuple(slot);
    PyObject *first = tuple ? PyTuple_GetItem(tuple, 0) : NULL;
    const char *name = first ? PyUnicode_AsUTF8AndSize(first, NULL) : NULL;
    enum vliw_opcode opcode;
    if (name && vliw_build_opcode(builder, name, (size_t)PyTuple_Size(tuple) - 1, &opcode))
        build_operands(builder, opcode, tuple, value_trace);
    else if (!name && builder->engine != VLIW_DEBUG)
        reject(builder, "a tuple of an opcode and its operands", slot);
    else if (!name)
        forgive();
    Py_XDECREF(tuple);
}

static void build_engine(struct vliw_builder *builder, PyObject *engine, PyObject *slots,
                         PyObject *value_trace)
{
    builder->position = VLIW_WHOLE_BUNDLE;
    const char *name = PyUnicode_AsUTF8AndSize(engine, NULL);
    if (!name) {
        reject(builder, "an engine's name", engine);
        return;
    }
    if (!vliw_build_engine(builder, name) || (builder->engine == VLIW_DEBUG && !value_trace))
        return;

    Py_ssize_t count = PySequence_Size(slots);
    if (count < 0)
        reject(builder, "a list of slots", slots);
    for (Py_ssize_t position = 0; position < count && !PyErr_Occurred(); position++) {
        PyObject *slot = PySequence_GetItem(slots, position);
        builder->position = (uint32_t)position;
        if (slot)
            build_slot(builder, slot, value_trace);
        Py_XDECREF(slot);
    }
}

bool build_bundle(struct vliw_program *program, size_t index, PyObject *bundle,
                  PyObject *value_trace)
{
    struct vliw_builder builder = vliw_build_begin(program, index);
    PyObject *dict = PyDict_CheckExact(bundle)
                         ? Py_NewRef(bundle)
                         : PyObject_CallFunctionObjArgs((PyObject *)&PyDict_Type, bundle, NULL);
    if (!dict)
        reject(&builder, "a dict from engine to slots", bundle);

    PyObject *engine, *slots;
    for (Py_ssize_t at = 0; dict && !PyErr_Occurred() && PyDict_Next(dict, &at, &engine, &slots);) {
        /* Reading an operand can run Python code, which may change the dict. */
        Py_INCREF(engine);
        Py_INCREF(slots);
        build_engine(&builder, engine, slots, value_trace);
        Py_DECREF(engine);
        Py_DECREF(slots);
    }
    Py_XDECREF(dict);
    if (!PyErr_Occurred() && !vliw_build_finish(&builder))
        PyErr_NoMemory();
    return !PyErr_Occurred();
}
