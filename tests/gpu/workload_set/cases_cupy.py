"""CuPy, which compiles its kernels with NVRTC. Only these cases import it."""

import numpy as np
from case import case


def random(*shape):
    import cupy

    return cupy.asarray(np.random.default_rng(0).standard_normal(shape))


@case("jax_and_cupy")
def cupy_arithmetic():
    import cupy

    x = random(200, 300)
    return {"sums": cupy.sin(x).sum(1).get(), "product": (x @ x.T).get()}


@case("jax_and_cupy")
def cupy_order():
    x = random(30_000)
    return {"order": x.argsort().get(), "positive": x[x > 0].get()}


@case("jax_and_cupy")
def cupy_constants():
    """A raw module whose constants change between launches."""
    import cupy

    module = cupy.RawModule(
        code="""__constant__ double factors[4];
        extern "C" __global__ void scale(double *x) {
            x[threadIdx.x] *= factors[threadIdx.x % 4];
        }"""
    )
    x, factors = random(256), cupy.ndarray((4,), cupy.float64, module.get_global("factors"))
    for first in (2.0, 7.0):
        factors.set(np.arange(first, first + 4))
        module.get_function("scale")((1,), (256,), (x,))
    return {"out": x.get()}
