"""The types that are inferred for what kernels store."""

import json
import subprocess

import pytest

from nvidia_tools import compiled, triton_cubins

FLOAT, DOUBLE, HALVES, BFLOATS, TWO_E4M3 = 0x8, 0x80, 0xA00, 0xA000, 0x30000
MAY_BE_INTEGER, MAY_BE_CHOSEN, WAS_SHARED = 1, 2, 4


def stores_of(tools, cubin):
    lines = subprocess.check_output([tools / "code_facts", "stores", cubin], text=True).splitlines()
    kernels = {}
    for store in map(json.loads, lines):
        kernels.setdefault(store["kernel"], []).append(store)
    return kernels


@pytest.fixture(scope="module", params=[89, 90, 100, 120])
def kernels(request, tools, nvcc):
    source = "../gpu/programs/nans.cu"
    return stores_of(tools, compiled(nvcc, source, "-std=c++17", f"-arch=sm_{request.param}"))


def test_a_store_has_the_type_of_what_computed_it(kernels):
    wanted = {
        "softmax_naive": [FLOAT],
        "doubles": [DOUBLE],
        "narrows_a_double": [FLOAT],
        "packs_halves": [HALVES],
        "multiplies_bfloats": [BFLOATS],
        "stores_eight_bits": [TWO_E4M3],
        "adds_atomically": [FLOAT],
        "overflows_in_an_mma": [HALVES, HALVES],
        "stores_for_another_warp": [FLOAT],
        "divides_by_zero": [FLOAT],
        "double_logarithm_of_zero": [DOUBLE],
        "sigmoid_overflows": [FLOAT],  # and not the integer that it stores too
    }
    found = {name: [each for store in kernels[name] for each in store["places"]] for name in wanted}
    assert found == wanted


def test_what_a_number_has_been_through(kernels):
    def facts(name):
        return kernels[name][0]["facts"]

    assert facts("stores_for_another_warp") == WAS_SHARED
    assert facts("divides_by_zero") == MAY_BE_INTEGER
    assert facts("logarithm_of_zero") == 0
    assert facts("chooses_a_mask") == MAY_BE_CHOSEN
    assert [name for name, stores in kernels.items() if stores[0]["mma"]] == ["overflows_in_an_mma"]


@pytest.mark.parametrize(("sm", "mma"), [(90, "HGMMA"), (100, "LDTM")])
def test_what_tma_will_store_is_traced_back_to_its_mma(tools, sm, mma):
    stores = [
        each
        for cubin in triton_cubins(sm)
        for each in stores_of(tools, cubin).get("tma_matmul", [])
    ]
    tiles = [each for each in stores if not each["facts"]]
    assert [(each["mma"], each["places"]) for each in tiles] == [(mma, [BFLOATS] * 4)] * 16
    # The rest write tensor maps.
    assert {each["facts"] for each in stores} == {0, MAY_BE_INTEGER | WAS_SHARED}
