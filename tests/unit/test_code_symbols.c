/* The index of exported symbols, against dladdr. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/array.h"
#include "inject/process/code_symbols.h"

#include <dlfcn.h>
#include <link.h>

enum {
    SAMPLES_OF_SEGMENT = 1500,
};

ARRAY_TYPE(addresses, uintptr_t);

static int sample_code(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    struct addresses *addresses = argument;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *header = &object->dlpi_phdr[i];
        if (header->p_type != PT_LOAD || !(header->p_flags & PF_X))
            continue;
        for (size_t at = 1; at < header->p_memsz; at += header->p_memsz / SAMPLES_OF_SEGMENT + 1)
            array_push(addresses, object->dlpi_addr + header->p_vaddr + at);
    }
    return 0;
}

static void assert_named_as_by_dladdr(void)
{
    struct addresses addresses = {0};
    dl_iterate_phdr(sample_code, &addresses);
    size_t named = 0;
    for (size_t i = 0; i < addresses.count; i++) {
        Dl_info expected;
        struct link_map *object;
        struct code_symbol symbol;
        assert_true(
            dladdr1((void *)addresses.items[i], &expected, (void **)&object, RTLD_DL_LINKMAP));
        assert_true(code_symbols_find(addresses.items[i], &symbol));
        assert_string_equal(symbol.object, object->l_name);
        assert_int_equal(symbol.bias, object->l_addr);
        assert_ptr_equal(symbol.base, expected.dli_fbase);
        assert_ptr_equal(symbol.name, expected.dli_sname);
        assert_ptr_equal(symbol.start, expected.dli_saddr);
        named += symbol.name != NULL;
    }
    assert_in_range(named, SAMPLES_OF_SEGMENT / 2, addresses.count - 1);
    array_free(&addresses);
}

static void code_is_named_as_libraries_come_and_go(void **state)
{
    (void)state;
    for (const char **name = (const char *[]){"libresolv.so.2", "libmvec.so.1", NULL}; *name;
         name++) {
        uint64_t generation = code_symbols_generation();
        void *library = dlopen(*name, RTLD_NOW);
        assert_non_null(library);
        assert_named_as_by_dladdr();
        dlclose(library);
        assert_null(dlopen(*name, RTLD_NOW | RTLD_NOLOAD));
        assert_int_not_equal(code_symbols_generation(), generation);
    }
}

static void the_stack_is_no_code(void **state)
{
    struct code_symbol symbol;
    assert_false(code_symbols_find((uintptr_t)&state, &symbol));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_is_named_as_libraries_come_and_go),
        cmocka_unit_test(the_stack_is_no_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
