"""Samples of the kernels in NVIDIA's libraries."""

import pytest

import corpus


def library_sample(count, sm=corpus.HOPPER):
    """Fails without cuBLAS, so that no machine leaves these tests out unnoticed."""
    if sm == 103 and not corpus.find_libraries(corpus.MORE_LIBRARIES[sm]):
        pytest.skip("cuBLAS has no code for sm_103, and the libraries that do are not installed")
    paths = corpus.cubins(count, sm=sm)
    assert paths, f"no library has sm_{sm} kernels: `make test` installs cuBLAS"
    return paths
