#include "driver/driver.h"
#include "inject/output/mapping.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>

#include <cmocka.h>

static int reaches_host;

/* NOLINTNEXTLINE(readability-non-const-parameter): the driver's signature */
static CUresult know_nothing(unsigned count, CUpointer_attribute *attributes, void **answers,
                             CUdeviceptr address)
{
    (void)count, (void)attributes, (void)address;
    *(int *)answers[0] = 0;
    return CUDA_SUCCESS;
}

static CUresult describe_device(int *answer, CUdevice_attribute attribute, CUdevice device)
{
    (void)device;
    *answer = attribute == CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS && reaches_host;
    return CUDA_SUCCESS;
}

static void host_memory_is_blamed_only_where_the_gpu_cannot_reach_it(void **state)
{
    (void)state;
    driver.cuPointerGetAttributes = know_nothing;
    driver.cuDeviceGetAttribute = describe_device;
    void *reserved = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mapping_of((uintptr_t)&reaches_host), UNMAPPED);
    reaches_host = 1;
    assert_int_equal(mapping_of((uintptr_t)&reaches_host), MAPPED);
    assert_int_equal(mapping_of((uintptr_t)reserved), UNMAPPED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(host_memory_is_blamed_only_where_the_gpu_cannot_reach_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
