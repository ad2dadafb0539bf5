"""What `flight_recorder` says of a faulting address's allocation, on the stand-in driver."""

import json
import textwrap

import pytest

from session_host import only

# Every register of the stand-in's stuck warp holds 16, so that is each half of its address.
BAD = 16 << 32 | 16
OPENING = f"""
BAD = {BAD}
kernel, other = function(start()), function(load_module(), ADD_UP)
c_int32.in_dll(driver, "standin_maps_nothing").value = 1

def allocate(address, size, by="cuMemAllocAsync"):
    call(by, byref(c_uint64(address)), size, 0)

def free(address):
    call("cuMemFreeAsync", address, 0)

def fault():
    gpu.passes, gpu.stuck_warp, gpu.first_value = 2, 0, 16
    launch(kernel, stream=get("cuStreamCreate", 1))
"""
ENDING = """
gpu.wait_result = 700
call("cuStreamSynchronize", 0, expect=700)
os._exit(0)
"""


def freed(address, size, before_launch=True):
    found = {"address": hex(address), "size": size, "before_launch": before_launch}
    return {"freed_allocation": found}


def nearest(address, size, **distance):
    return {"nearest_allocation": {"address": hex(address), "size": size, **distance}}


PAST = nearest(BAD - 108, 100, bytes_past_end=8)
CASES = {
    "freed": ("allocate(BAD - 16, 64); free(BAD - 16); fault()", freed(BAD - 16, 64)),
    "freed meanwhile": ("allocate(BAD, 64); fault(); free(BAD)", freed(BAD, 64, False)),
    "freed twice over": (
        "allocate(BAD - 16, 64); free(BAD - 16); allocate(BAD, 8); free(BAD); fault()",
        freed(BAD, 8),
    ),
    "allocated again": ("allocate(BAD, 64); free(BAD); allocate(BAD, 8); fault()", {}),
    "unmapped with its neighbour": (
        'for at in (BAD - 64, BAD): call("cuMemMap", at, 64, 0, 5, 0)\n'
        'call("cuMemUnmap", BAD - 64, 128); fault()',
        freed(BAD, 64),
    ),
    "ended with its context": (
        'context = new_context(); allocate(BAD, 64, "cuMemHostAlloc"); allocate(BAD - 108, 100)\n'
        'call("cuCtxDestroy_v2", context); new_context()\n'
        "kernel = function(load_module()); fault()",
        freed(BAD, 64) | PAST,
    ),
    "overrun": ("allocate(BAD - 108, 100); allocate(BAD + 9, 4); fault()", PAST),
    "underrun": (
        "allocate(BAD - 108, 100); allocate(BAD + 4, 4); fault()",
        nearest(BAD + 4, 4, bytes_before_start=4),
    ),
    "as the launch found them": (
        "allocate(BAD - 4, 4); free(BAD - 4); allocate(BAD - 108, 100); launch(other)\n"
        "fault(); free(BAD - 108); allocate(BAD - 8, 8)",
        PAST,
    ),
    "far from all": ("allocate(1 << 46, 100); fault()", {}),
}


@pytest.mark.threads
@pytest.mark.parametrize(("code", "expected"), CASES.values(), ids=CASES)
def test_the_address_is_placed_among_the_allocations(traced, code, expected):
    settings = {"CUTRACER_ANALYSIS": "flight_recorder", "KERNEL_FILTERS": "scale"}
    traced.run(OPENING + textwrap.dedent(code) + ENDING, warns="a kernel faulted", **settings)
    [suspect] = json.loads(only(traced.folder, "*_fault.json").read_text())["suspects"]
    assert (suspect["kind"], suspect["addresses"][0]) == ("unmapped", hex(BAD))
    assert {key: suspect[key] for key in suspect if key.endswith("_allocation")} == expected
    assert ("which was freed" in traced.stderr) == ("freed_allocation" in expected)
    assert ("the nearest allocation" in traced.stderr) == ("nearest_allocation" in expected)
