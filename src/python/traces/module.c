/* cutracer._traces: the code behind the reading commands, for Python. */
#include "python/traces/bridge.h"

#include "base/util.h"

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_traces"};

PyMODINIT_FUNC PyInit__traces(void);

PyMODINIT_FUNC PyInit__traces(void)
{
    PyMethodDef *const lists[] = {batch_methods, block_methods, file_methods, record_methods};
    PyObject *module = PyModule_Create(&definition);
    bool ok = module && PyModule_AddStringConstant(module, "__version__", CUTRACER_VERSION) == 0;
    for (size_t i = 0; ok && i < COUNT_OF(lists); i++)
        ok = PyModule_AddFunctions(module, lists[i]) == 0;
    if (!ok)
        Py_CLEAR(module);
    return module;
}
