"""usage: python tests/gpu/workload_set --help"""

import importlib
import os
import sys

os.environ |= {
    # A process that has started CUDA or threads cannot be forked.
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
    "TORCHINDUCTOR_USE_EXPERIMENTAL_BENCHMARKER": "0",  # looks for a GPU on import
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    # Many processes share the GPU, and a kernel that is chosen by timing would vary among them.
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "XLA_FLAGS": "--xla_gpu_autotune_level=0",
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
}

import runner
from case import CASES

# The slowest first.
FILES = [
    "compiled",
    "jax",
    "attention",
    "layers",
    "training",
    "matrices",
    "tensors",
    "triton",
    "cupy",
]


def load_cases():
    for name in FILES:
        importlib.import_module(f"cases_{name}")
    return CASES


sys.exit(runner.main(load_cases))
