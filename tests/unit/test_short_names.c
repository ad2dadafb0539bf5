#include "base/demangle.h"
#include "base/util.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void assert_short(const char *symbol, const char *expected)
{
    char *full = demangle(symbol);
    char *names[] = {short_kernel_name(symbol), short_kernel_name(full)};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_string_equal(names[i], expected);
        free(names[i]);
    }
    free(full);
}

static void a_librarys_kernel_keeps_its_operation(void **state)
{
    (void)state;
    assert_short("_ZN2at6native29vectorized_elementwise_kernelILi2EZZZNS0_15log_kernel_cudaERNS_"
                 "18TensorIteratorBaseEENKUlvE0_clEvENKUlvE_clEvEUldE_St5arrayIPcLm2EEEEviT0_T1_",
                 "vectorized_elementwise_kernel<log_kernel_cuda>");
    assert_short("_ZN2at6native18elementwise_kernelILi128ELi4EZNS0_15gpu_kernel_implINS0_"
                 "13AUnaryFunctorIaaaNS0_15binary_internal10MulFunctorIaEEEEEEvRNS_"
                 "18TensorIteratorBaseERKT_EUliE_EEviT1_",
                 "elementwise_kernel<MulFunctor>");
    assert_short("_ZN2at6native29vectorized_elementwise_kernelILi2ENS0_15CUDAFunctor_"
                 "addIaEESt5arrayIPcLm3EEEEviT0_T1_",
                 "vectorized_elementwise_kernel<CUDAFunctor_add>");
    assert_short("_ZN2at6native29vectorized_elementwise_kernelILi2EN48_GLOBAL__N__70991ef6_15_"
                 "IGammaKernel_cu_cb51a28d10CalcIgammaIdEESt5arrayIPcLm3EEEEviT0_T1_",
                 "vectorized_elementwise_kernel<CalcIgamma>");
    assert_short("_ZN2at6native13reduce_kernelILi128ELi4ENS0_8ReduceOpIaNS0_"
                 "7MeanOpsIaaaaEEjaLi4ELi4EEEEEvT1_",
                 "reduce_kernel<MeanOps>");
    assert_short("_ZN2at6native50_GLOBAL__N__b6ca21f8_17_ForeachUnaryOp_cu_77fe623d25multi_tensor_"
                 "apply_kernelINS1_18TensorListMetadataILi1EEENS1_"
                 "14UnaryOpFunctorIdLi1ELi1ELi0EEEJNS0_4SqrtIdEEEEEvT_T0_DpT1_",
                 "multi_tensor_apply_kernel<Sqrt>");
    assert_short("_ZN2at6native57_GLOBAL__N__e658eeb9_24_ForeachBinaryOpScalar_cu_86b9896c25multi_"
                 "tensor_apply_kernelINS1_18TensorListMetadataILi1EEENS1_"
                 "21BinaryOpScalarFunctorIaLi1ELi1ELi0EEEJSt4plusIaEaEEEvT_T0_DpT1_",
                 "multi_tensor_apply_kernel<BinaryOpScalarFunctor, plus>");
    assert_short(
        "_ZN2at6native54_GLOBAL__N__d8ceb000_21_DistributionNormal_cu_0c5b6e8543distribution_"
        "elementwise_grid_stride_kernelIdLi2EZNS0_9templates4cuda20normal_and_transformIddPNS_"
        "17CUDAGeneratorImplEZZZNS4_13normal_kernelIS7_EEvRKNS_10TensorBaseEddT_ENKUlvE_"
        "clEvENKUlvE_clEvEUldE_EEvRNS_18TensorIteratorBaseET1_T2_EUlP24curandStatePhilox4_32_10E0_"
        "ZNS1_27distribution_nullary_kernelIdd6float4S7_SM_SF_EEvSH_SJ_RKT3_T4_EUlidE_EEvlNS_"
        "15PhiloxCudaStateESI_SJ_",
        "distribution_elementwise_grid_stride_kernel<normal_kernel>");
    assert_short(
        "_ZN13pytorch_flash16flash_fwd_kernelI23Flash_fwd_kernel_"
        "traitsILi96ELi64ELi64ELi4ELb0ELb0EN7cutlass6half_tE19Flash_kernel_"
        "traitsILi96ELi64ELi64ELi4ES3_EELb0ELb1ELb0ELb0ELb0ELb0ELb0ELb0EEEvNS_16Flash_fwd_paramsE",
        "flash_fwd_kernel");
    assert_short(
        "_ZN7cutlass7Kernel2I51cutlass_80_tensorop_s1688gemm_64x64_16x6_tn_align4_EEvNT_6ParamsE",
        "Kernel2<cutlass_80_tensorop_s1688gemm_64x64_16x6_tn_align4_>");
}

static void a_users_kernel_loses_only_its_types_and_namespaces(void **state)
{
    (void)state;
    assert_short("scale", "scale");
    assert_short("triton_poi_fused_log_0", "triton_poi_fused_log_0");
    assert_short("_Z6add_upPKll", "add_up");
    assert_short("_Z5scaleILi4EfEvPT0_i", "scale<4, float>");
    assert_short("_ZN3app12_GLOBAL__N_14fillIN3c104HalfEEEvPT_", "fill<Half>");
}

static void any_text_gives_a_name_of_bounded_length(void **state)
{
    (void)state;
    assert_short("", "");
    assert_short("(((", "(((");
    assert_short("_Z9cut", "_Z9cut");
    assert_short("a<b<c", "a<b<c");
    char text[9001] = "";
    for (size_t i = 0; i + 1 < sizeof text; i += 2)
        memcpy(text + i, "é", sizeof "é");
    char *name = short_kernel_name(text);
    assert_int_equal(strlen(name), MAX_SHORT_NAME - 1);
    assert_string_equal(name + strlen(name) - strlen("é..."), "é...");
    free(name);
}

static void a_name_too_long_for_the_demanglers_default_is_read(void **state)
{
    (void)state;
    char symbol[2000] = "_Z4wideI1500";
    memset(symbol + strlen(symbol), 'i', 1500);
    memcpy(symbol + strlen(symbol), "Evv", sizeof "Evv");
    assert_short(symbol, "wide");
}

static void a_plain_name_keeps_its_namespaces(void **state)
{
    (void)state;
    char *name = plain_function_name("_ZN3app12_GLOBAL__N_14fillIN3c104HalfEEEvPT_");
    assert_string_equal(name, "app::(anonymous namespace)::fill");
    free(name);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_librarys_kernel_keeps_its_operation),
        cmocka_unit_test(a_users_kernel_loses_only_its_types_and_namespaces),
        cmocka_unit_test(any_text_gives_a_name_of_bounded_length),
        cmocka_unit_test(a_name_too_long_for_the_demanglers_default_is_read),
        cmocka_unit_test(a_plain_name_keeps_its_namespaces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
