"""Which parameter each address comes from, and where a kernel can wait for ever."""

import json
import subprocess

import pytest

from nvidia_tools import compiled


@pytest.fixture(params=[80, 90, 120])
def facts(request, tools, nvcc):
    def facts_of(what, source, *keys):
        cubin = compiled(nvcc, source, f"-arch=sm_{request.param}")
        lines = subprocess.check_output([tools / "code_facts", what, cubin], text=True)
        kernels = {}
        for each in map(json.loads, lines.splitlines()):
            kernels.setdefault(each["kernel"], set()).add(" ".join(str(each[key]) for key in keys))
        return kernels

    return facts_of


def test_an_address_is_followed_back_to_its_parameter(facts):
    """A size, and the parameters' offsets. An integer's is no harm: it points to no memory."""
    assert facts("accesses", "pointers.cu", "reach", "terms") == {
        "copies": {"4 [0]", "4 [8]"},
        "strides": {"4 [0]"},
        "gathers": {"4 [0]", "4 [8]", "8 [16]"},
        "follows_a_table": {"8 [0]", "1 [8]"},
        "chooses": {"4 []"},
        "chooses_a_loaded_one": {"8 [8]", "4 []"},
        "rebases": {"8 [0]", "1 []"},
        "divides_between": {"4 [0]", "4 [8]"},
        "guards_its_loads": {"4 [0]", "4 [8]", "4 [16]"},
        "copies_in_part": {"16 [0]", "1 [0]"},
    }


def test_only_loops_that_poll_and_named_barriers_are_waits(facts):
    assert facts("waits", "waits.cu", "op", "polls", "may_give_up", "has_working_loop") == {
        "spins": {"LDG 1 0 0"},
        "takes_a_lock": {"ATOMG 2 0 0"},
        "counts_its_tries": {"LDG 1 1 0"},
        "spins_after_work": {"LDG 1 0 1"},
        "names_barriers": {"BAR 0 0 0"},
    }


@pytest.mark.parametrize("sm", [75, 90, 120])
def test_only_what_can_make_a_nan_or_an_infinity_is_probed(cli, nvcc, sm):
    cubin = compiled(nvcc, "constants.cu", f"-arch=sm_{sm}")
    kernels = json.loads(cli("rewrite", "-i", "nan_trace", "--json", cubin))["kernels"]
    assert len(kernels) == 8
    assert {each["name"] for each in kernels if not each["probes"]} == {"half", "next", "negative"}
