"""The package as a whole: its layers, its wheel, and its refusals under caps on memory and time."""

import ast
import graphlib
import os
import subprocess
import sys
import zipfile
from collections import defaultdict
from pathlib import Path

import pytest

import mbproof

ROOT = Path(__file__).parents[1]
LAYERS = ["errors", "progress", "files", "report", "model", "exact", "precise", "numeric", "bounds"]
LAYERS += ["inference", "bandit", "verify", "conformance", "audit", "appendix", "strategies", "cli"]
TIERS = {"exact", "precise", "numeric"}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "mbproof").rglob("*.py")
}


def imports_of(module):
    """Every module of ours that it names, inside functions and for type checking too."""
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in MODULES)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            for alias in node.names:
                name = f"{node.module}.{alias.name}"
                if node.module in MODULES and alias.name != "__version__":
                    yield name if name in MODULES else node.module


def layer_of(module):
    return module.partition(".")[2].partition(".")[0]


def test_every_package_has_a_layer():
    assert set(map(layer_of, MODULES)) - set(LAYERS) == {"", "__main__", "derive"}


@pytest.mark.parametrize("layer", LAYERS)
def test_a_package_imports_only_what_it_builds_on(layer):
    allowed = set(LAYERS[: LAYERS.index(layer) + 1])
    if layer in TIERS:
        allowed -= TIERS - {layer}
    if layer in ("bounds", "inference"):
        allowed.remove("numeric")
    inside = [module for module in MODULES if layer_of(module) == layer]
    assert not [(m, o) for m in inside for o in imports_of(m) if layer_of(o) not in allowed]


def test_no_modules_import_each_other():
    graphlib.TopologicalSorter({m: set(imports_of(m)) for m in MODULES}).prepare()


def test_every_public_name_loads_and_is_no_submodule():
    for name in mbproof.__all__:
        assert callable(getattr(mbproof, name))
        assert not list((ROOT / "mbproof").glob(f"{name}.py"))


@pytest.mark.parametrize(
    "name",
    ["ExactFamily", "PreciseFamily", "Family", "constants", "derive_family", "verify_claims"],
)
def test_a_name_is_not_a_model(name):
    with pytest.raises(mbproof.InputError, match="make one with Model or load"):
        getattr(mbproof, name)("two_state")


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", **options)


def test_help_loads_no_numerical_library():
    loaded = python("-X", "importtime", "-m", "mbproof", "--help", cwd=ROOT).stderr
    assert "click" in loaded and "numpy" not in loaded and "sympy" not in loaded


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    python("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    installed = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    assert str(tmp_path) in python("-c", "import mbproof; print(mbproof)", **installed).stdout
    (tmp_path / "mine.csv").write_text("0.9,0.1\n0.2,0.8\n")
    done = python("-m", "mbproof.derive", "mine.csv", "--no-pdf", **installed)
    assert (done.returncode, done.stderr) == (0, "")
    assert (tmp_path / "derivations" / "mine.json").exists()
    data = (p for p in (ROOT / "mbproof").rglob("*") if p.suffix in (".toml", ".tex", ".json"))
    assert all((tmp_path / "site" / path.relative_to(ROOT)).exists() for path in data)


def cap_memory():
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30, 2 * 2**30))


@pytest.fixture(scope="module")
def large_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    with (folder / "huge.csv").open("wb") as file:
        file.truncate(8 * 2**30)
    (folder / "tall.csv").write_text("1,1\n" * 5000)
    for size in (41, 301):
        (folder / f"{size}.csv").write_text((",".join(["1"] * size) + "\n") * size)
    return folder


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
@pytest.mark.parametrize(
    "command",
    [
        "derive huge.csv",
        "derive tall.csv",
        "derive 41.csv --normalize",
        "derive two_state --f 0,9**9**9",
        "derive two_state --digits 1000000000",
        "eval 301.csv --normalize",
        "eval two_state --theta 1e999999999",
        "eval two_state --theta 1e300",
        "tail two_state --mean 0.8 --n 10000000000000000",
        "simulate 301.csv --normalize --means 100,200",
        "simulate bernoulli --means 0.5,0.4 --runs 1000000000",
        "vectors 301.csv --normalize",
        "audit huge.csv bernoulli --delta 0.1",
    ],
)
def test_input_past_a_limit_is_refused_quickly(large_files, command):
    options = {"cwd": large_files, "preexec_fn": cap_memory, "timeout": 30}
    done = python("-m", "mbproof", *command.split(), **options)
    assert done.returncode == 2 and done.stderr.count("\n") == 1, done.stderr
    assert "limit" in done.stderr


def test_no_two_packages_have_a_public_class_of_one_name():
    folders = defaultdict(set)
    for path in MODULES.values():
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                folders[node.name].add(path.parent)
    assert not {name: found for name, found in folders.items() if len(found) > 1}
