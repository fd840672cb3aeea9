import os
import subprocess
import sys

import pytest

HEAD = "from mbproof.numeric.jit import bind, jit\n"
FILES = {
    "__init__.py": "",
    "relay.py": "from .data import N\nM = N\n",  # compiles nothing itself
    "callee.py": HEAD + "from kernels import relay\n@jit\ndef g(): return relay.M\n",
    "caller.py": HEAD + "import kernels.callee\n@jit\ndef f(): return kernels.callee.g()\n",
    "generic.py": "def f(): return step()\n",
    "__main__.py": HEAD
    + "from kernels import callee, caller, generic\n"
    + "for f in caller.f, jit(bind(generic.f, step=callee.g)): print(f(), len(f.stats.cache_hits))",
}


@pytest.fixture
def run(tmp_path):
    """Sets a constant that lies three imports from a compiled function, and starts a process."""
    (tmp_path / "kernels").mkdir()
    for name, text in FILES.items():
        (tmp_path / "kernels" / name).write_text(text)

    def values_and_cache_hits(constant, **variables):
        (tmp_path / "kernels/data.py").write_text(f"N = {constant}")
        command, environment = [sys.executable, "-B", "-m", "kernels"], os.environ | variables
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    return values_and_cache_hits


def test_the_cache_is_used_until_something_imported_changes(run):
    assert run(1) == ["1", "0"] * 2
    assert run(1) == ["1", "1"] * 2
    assert run(2) == ["2", "0"] * 2


def test_compiles_in_memory_where_nothing_is_writable(run, tmp_path):
    blocked = tmp_path / "kernels/__pycache__"
    blocked.write_text("a file, where a folder would be made")
    folders = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"), str(blocked))
    assert run(3, **folders) == ["3", "0"] * 2
    assert not list(tmp_path.rglob("*.nbi"))
