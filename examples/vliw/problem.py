"""The module that a perf_takehome.py imports. It is cutracer.vliw under another name."""

import sys
from pathlib import Path

# In a checkout, use the package beside this folder. A copy elsewhere uses the one on the path.
CHECKOUT_PACKAGES = Path(__file__).resolve().parent.parent.parent / "python"
if (CHECKOUT_PACKAGES / "cutracer/vliw").is_dir():
    sys.path.insert(0, str(CHECKOUT_PACKAGES))

from cutracer.vliw import *  # noqa: E402, F403
