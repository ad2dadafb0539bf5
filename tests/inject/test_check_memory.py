"""The memory check on the stand-in driver, whose warps stray by `gpu.stray_offset` from their first
argument."""

import shutil

import pytest

from checked_jobs import Checked, checked

ALLOCATE = """
    kernel = function(load_module()); memory = get("cuMemAlloc_v2", 1 << 21)
    tracer = ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"])
    def take(offset, size): tracer.cutracer_allocated(c_void_p(memory + offset), c_uint64(size))
"""


@pytest.fixture
def check(traced, cutracer):
    job = Checked(traced, cutracer)
    return lambda code, status=1: job(f"{ALLOCATE}    {code}", "--only", "memory", status=status)


def strays(report, *keys):
    return {tuple(each.get(key) for key in keys) for each in report["findings"]}


def test_accesses_within_bounds_are_counted_as_checked(check):
    report = check("launch(kernel, (memory, 2)); launch(kernel, (memory + 8, 2))", status=0)
    assert (report["findings"], checked(report)) == ([], {"bounds": (2, 0)})
    assert report["coverage"]["not_checked"] == []


def test_a_pointer_to_unknown_memory_is_not_counted_as_checked(check):
    assert checked(check("launch(kernel, (1 << 40, 2))", status=0)) == {"bounds": (0, 1)}


def test_an_overrun_names_its_allocation(check):
    report = check("gpu.stray_offset = 2**21 + 8; launch(kernel, (memory, 2)); wait()")
    assert strays(report, "kind", "access", "bytes_past_end") == {
        ("out_of_bounds", "read", 16),
        ("out_of_bounds", "write", 16),
    }
    assert report["findings"][0]["allocation"]["size"] == 2**21
    assert "job.py:3 " in report["findings"][0]["allocation"]["made_at"]


def test_a_declared_block_is_told_from_its_neighbour(check):
    report = check("""take(0, 512)
    take(512, 64)
    gpu.stray_offset = 512; launch(kernel, (memory, 2)); wait()""")
    [stray] = (each for each in report["findings"] if each["access"] == "write")
    assert stray["bytes_past_end"] == 8
    assert "That damages a tensor of 64 bytes" in stray["message"]
    assert (stray["allocation"]["size"], stray["other_allocation"]["size"]) == (512, 64)


def test_a_block_that_was_given_back_is_freed_memory(check):
    report = check("""take(0, 512)
    tracer.cutracer_freed(c_void_p(memory))
    gpu.stray_offset = 8; launch(kernel, (memory, 2)); wait()""")
    assert strays(report, "kind") == {("use_after_free",)}
    assert "job.py:7 " in report["findings"][0]["allocation"]["freed_at"]


def test_a_repeated_overrun_is_one_cause(check):
    code = "gpu.stray_offset = 2**21\n    for _ in range(30): launch(kernel, (memory, 2)); wait()"
    assert strays(check(code), "access", "count") == {("read", 30), ("write", 30)}


def test_a_read_just_past_the_end_is_an_error_without_source_lines(check):
    report = check("""while (memory := get("cuMemAlloc_v2", 72)) % 32: pass
    gpu.stray_offset = 72; launch(kernel, (memory, 2)); wait()""")
    assert strays(report, "kind", "access", "line") == {
        ("out_of_bounds", "read", None),
        ("out_of_bounds", "write", None),
    }


@pytest.mark.parametrize("package", ["cupy", "jaxlib"])
def test_arrays_in_a_hidden_pool_are_not_counted_as_checked(check, traced, tmp_path, package):
    (tmp_path / package).mkdir()
    library = shutil.copy(traced.build / "libfast_clock.so", tmp_path / package)
    code = f"ctypes.CDLL({library!r}); launch(kernel, (get('cuMemAlloc_v2', 1 << 21), 2))"
    report = check(code, status=0)
    assert checked(report) == {"bounds": (0, 1)}
    assert report["coverage"]["not_checked"][0].startswith("the bounds of some accesses in 1 ")
