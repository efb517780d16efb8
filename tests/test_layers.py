"""Imports point down the layers only."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import distopt_sklearn

ROOT = Path(distopt_sklearn.__file__).parent
LAYERS = [
    {"_kernels"},
    {"_validation", "_parallel", "_report"},
    {"_data"},
    {"families"},
    {"_model"},
    {"_fit"},
    {"mixture"},
    {"inference", "metrics"},
    {"model_selection", "classifier"},
    {"columns"},
    {"plotting"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
MODULES = [path.relative_to(ROOT) for path in sorted(ROOT.rglob("*.py")) if path != ROOT / "__init__.py"]


def imported_by(module):
    package = ".".join(["distopt_sklearn", *module.parent.parts])
    for node in ast.walk(ast.parse((ROOT / module).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            yield from ([*origin.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("module", MODULES, ids=str)
def test_imports_point_down(module):
    layer = module.with_suffix("").parts[0]
    allowed = {"numpy", "scipy"} | (set() if layer == "_kernels" else {"sklearn", "joblib", "tqdm"})
    allowed |= {"narwhals"} if layer == "_data" else set()
    allowed |= {"matplotlib"} if layer == "plotting" else set()
    for top, *rest in imported_by(module):
        if top != "distopt_sklearn":
            assert top in allowed or top in sys.stdlib_module_names
            assert not any(part.startswith("_") for part in rest), "private API"
        elif rest[0] != layer:
            assert "datasets" not in (layer, rest[0])
            assert LEVEL[rest[0]] < LEVEL[layer], rest


def test_importing_the_package_leaves_matplotlib_alone():
    check = "import sys, distopt_sklearn; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
