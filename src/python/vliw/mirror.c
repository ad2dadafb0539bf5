#include "python/vliw/mirror.h"

/* Drops a reference that was only needed as a sign of success. */
static bool succeeded(PyObject *result)
{
    Py_XDECREF(result);
    return result != NULL;
}

bool get_count(PyObject *owner, const char *name, uint64_t *count)
{
    PyObject *value = PyObject_GetAttrString(owner, name);
    *count = value ? PyLong_AsUnsignedLongLong(value) : 0;
    return succeeded(value) && !PyErr_Occurred();
}

bool set_count(PyObject *owner, const char *name, uint64_t count)
{
    PyObject *value = PyLong_FromUnsignedLongLong(count);
    bool ok = value && PyObject_SetAttrString(owner, name, value) == 0;
    return succeeded(value) && ok;
}

static bool get_switch(PyObject *owner, const char *name, bool *is_on)
{
    PyObject *value = PyObject_GetAttrString(owner, name);
    int truth = value ? PyObject_IsTrue(value) : -1;
    *is_on = truth > 0;
    return succeeded(value) && truth >= 0;
}

static bool allocate_like(struct vliw_words *words, PyObject *owner, const char *name)
{
    PyObject *list = PyObject_GetAttrString(owner, name);
    Py_ssize_t count = list ? PySequence_Size(list) : -1;
    return succeeded(list) && count >= 0 &&
           (vliw_words_allocate(words, (size_t)count) || PyErr_NoMemory());
}

static bool open_core(struct vliw_core *core, PyObject *source)
{
    uint64_t id = 0, state = 0;
    PyObject *member = PyObject_GetAttrString(source, "state");
    bool ok = member && get_count(member, "_value_", &state) && get_count(source, "id", &id) &&
              get_count(source, "pc", &core->pc) &&
              allocate_like(&core->scratch, source, "scratch");
    core->id = (uint32_t)id;
    core->state = (enum vliw_core_state)state;
    return succeeded(member) && ok;
}

bool mirror_open(struct vliw_machine *machine, PyObject *source, PyObject *cores)
{
    size_t count = (size_t)PyTuple_Size(cores);
    machine->cores = calloc(count + 1, sizeof *machine->cores);
    if (!machine->cores)
        return PyErr_NoMemory();
    machine->core_count = count;
    for (size_t i = 0; i < count; i++) {
        if (!open_core(&machine->cores[i], PyTuple_GetItem(cores, (Py_ssize_t)i)))
            return false;
    }
    return allocate_like(&machine->memory, source, "mem") &&
           get_count(source, "cycle", &machine->cycle) &&
           get_switch(source, "enable_pause", &machine->enable_pause) &&
           get_switch(source, "enable_debug", &machine->enable_debug);
}

static bool load_word(uint32_t *word, PyObject *list, const char *name, size_t address)
{
    PyObject *item = PySequence_GetItem(list, (Py_ssize_t)address);
    if (!item)
        return false;
    long long number = PyLong_AsLongLong(item);
    *word = (uint32_t)number;
    if (number != *word) {
        PyErr_Clear();
        PyErr_Format(PyExc_ValueError, "%s[%zu] is %R, but a word is from 0 to 2**32 - 1", name,
                     address, item);
    }
    return succeeded(item) && number == *word;
}

bool mirror_load(struct vliw_words *words, PyObject *owner, const char *name, int64_t address,
                 size_t count)
{
    PyObject *list = PyObject_GetAttrString(owner, name);
    bool ok = list != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        size_t at = (size_t)address + i;
        ok = at >= words->count || load_word(&words->data[at], list, name, at);
    }
    return succeeded(list) && ok;
}

bool mirror_store(const struct vliw_words *words, PyObject *owner, const char *name)
{
    PyObject *list = PyObject_GetAttrString(owner, name);
    bool ok = list != NULL;
    for (size_t i = 0; ok && i < words->count; i++) {
        PyObject *word = PyLong_FromUnsignedLong(words->data[i]);
        ok = word && PySequence_SetItem(list, (Py_ssize_t)i, word) == 0;
        Py_XDECREF(word);
    }
    return succeeded(list) && ok;
}

static bool store_state(const struct vliw_core *core, PyObject *target)
{
    uint64_t before = 0;
    PyObject *old = PyObject_GetAttrString(target, "state");
    bool ok = old && get_count(old, "_value_", &before);
    if (ok && before != core->state) {
        PyObject *member = PyObject_CallFunction((PyObject *)Py_TYPE(old), "i", core->state);
        ok = member && PyObject_SetAttrString(target, "state", member) == 0;
        Py_XDECREF(member);
    }
    return succeeded(old) && ok;
}

bool mirror_store_control(const struct vliw_core *core, PyObject *target)
{
    PyObject *list = PyObject_GetAttrString(target, "trace_buf");
    const uint32_t *words = core->trace_buf.items;
    bool ok = list != NULL;
    for (size_t i = 0; ok && i < core->trace_buf.count; i++)
        ok = succeeded(PyObject_CallMethod(list, "append", "I", words[i]));
    return succeeded(list) && ok && set_count(target, "pc", core->pc) && store_state(core, target);
}

static bool add_variable(struct vliw_variables *variables, PyObject *entry)
{
    long long address, length;
    const char *name;
    struct error err;
    if (!PyArg_Parse(entry, "(L(sL));scratch_map maps each address to (name, length)", &address,
                     &name, &length))
        return false;
    return vliw_variables_add(variables, address, name, length, &err) ||
           PyErr_Format(PyExc_ValueError, "scratch_map[%lld]: %s", address, err.message);
}

bool mirror_variables(struct vliw_variables *variables, PyObject *scratch_map)
{
    struct error err;
    PyObject *entries = PyMapping_Items(scratch_map);
    bool ok = entries != NULL;
    for (Py_ssize_t i = 0; ok && i < PyList_Size(entries); i++)
        ok = add_variable(variables, PyList_GetItem(entries, i));
    return succeeded(entries) && ok &&
           (vliw_variables_index(variables, &err) ||
            PyErr_Format(PyExc_ValueError, "scratch_map: %s", err.message));
}
