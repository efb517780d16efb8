"""Write docs/api.md from the docstrings."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import distopt_sklearn
from distopt_sklearn._model.storage import Storable
from distopt_sklearn.mixture.gaussian import BaseGaussianMixture

MODULES = ["metrics", "model_selection", "inference", "families", "plotting", "datasets"]


def signature(function: Any) -> str:
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(parameters))


def entry(name: str, thing: Any) -> Iterator[str]:
    """Yield the docstring of a public name, and those of the methods that it adds."""
    is_warning = inspect.isclass(thing) and issubclass(thing, Warning)
    is_plain = is_warning or inspect.isabstract(thing) or getattr(thing, "_is_protocol", False)
    yield f"### {name}\n\n```text\n{name}{'' if is_plain else signature(thing)}\n\n{inspect.getdoc(thing)}"
    for method, raw in vars(thing).items() if inspect.isclass(thing) else ():
        function = inspect.unwrap(getattr(raw, "__func__", raw))
        ours = inspect.isfunction(function) and function.__module__.startswith("distopt_sklearn")
        if ours and function.__doc__ and not method.startswith("_"):
            text = "\n".join(f"    {line}".rstrip() for line in inspect.cleandoc(function.__doc__).splitlines())
            yield f"\n.{method}{signature(getattr(thing, method))}\n{text}"
    yield "```\n"


def reference() -> str:
    lines = ["# API reference\n", "Built from the docstrings by `python docs/build_api.py`.\n", "## distopt_sklearn\n"]
    top = {name: getattr(distopt_sklearn, name) for name in distopt_sklearn.__all__ if name not in MODULES}
    for name, thing in sorted((top | {"BaseGaussianMixture": BaseGaussianMixture, "Storable": Storable}).items()):
        lines += entry(name, thing)
    for module in (getattr(distopt_sklearn, name) for name in MODULES):
        lines.append(f"## {module.__name__}\n\n{inspect.getdoc(module)}\n")
        for name in module.__all__:
            if name not in top:
                lines += entry(name, getattr(module, name))
    return "\n".join(lines)


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(reference(), encoding="utf-8")
