"""Filters give the same records in every format, from the command and from Python."""

import tarfile

import pytest

import cutracer
import native_format
from python_package import as_row, ordinary_build, rows_of, write_random_trace

pytestmark = ordinary_build


def unpack(archive, folder):
    with tarfile.open(archive) as tar:
        for member in tar:
            (folder / member.name).write_bytes(tar.extractfile(member).read())


@pytest.fixture
def check(cli):
    def check(path, expression, expected):
        assert expected
        assert cli.records(path, "-f", expression) == expected
        assert rows_of(cutracer.read(path, filter=expression)) == as_row(expected)

    return check


def test_each_type_is_found_in_a_native_trace(cli, check, tools, tmp_path):
    path = write_random_trace(tools, tmp_path / "t.cutrace", "native")
    head, *records = cli.records(path)
    assert len(head["instrument_modes"]) == 9
    for mode in head["instrument_modes"]:
        check(path, f"type={mode}", [each for each in records if each["type"] == mode])

    stated = 0
    for chunk in native_format.read_chunks(path.read_bytes()):
        stated |= chunk.span.types
    assert stated == 0b11_1101_1111


@pytest.mark.parametrize(
    ("archive", "kernel", "mode"),
    [("nans", "softmax_naive", "nan_trace"), ("triton", "tma_matmul", "operand_trace")],
)
def test_types_that_a_chunk_does_not_state_are_found(
    cli, check, data, tmp_path, archive, kernel, mode
):
    unpack(data / f"findings/{archive}.tar.xz", tmp_path)
    [path] = tmp_path.glob(f"*_iter0_{kernel}.cutrace")
    assert not any(chunk.span.types >> 8 for chunk in native_format.read_chunks(path.read_bytes()))
    check(path, f"type={mode}", [each for each in cli.records(path) if each["type"] == mode])
