"""scripts/lint_includes.py, on small trees of its own."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("includes", "complaint"),
    [
        ({"probes/a.c": "sass/b.h", "inject/hooks/c.c": "inject/process/d.h"}, ""),
        ({"rewrite/a.c": "probes/b.h"}, "rewrite/a.c: rewrite may not include probes/b.h"),
        ({"inject/kernel/a.c": "inject/channel/b.h"}, "inject/kernel may not include"),
        ({"rewrite/a.c": "rewrite/b.h", "rewrite/b.c": "rewrite/a.h"}, "a circle of includes"),
        ({"new/a.c": "base/b.h"}, "its folder has no row"),
    ],
)
def test_only_the_arrows_pass(root, tmp_path, includes, complaint):
    for name, header in includes.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f'#include "{header}"\n')
    command = [sys.executable, root / "scripts/lint_includes.py", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == bool(complaint)
    assert complaint in done.stdout
