"""Every public name has a docstring and a place in the API reference, and the docstrings' examples run."""

import doctest
import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
REFERENCE = "".join(page.read_text(encoding="utf-8") for page in sorted(ROOT.glob("docs/api/*.md")))
COMPAT = [f"compat.{name}" for name in ("actionformer", "activitynet", "opentad", "tridet")]
PACKAGES = ["compat", *COMPAT, "detection", "metrics", "model", "ops", "training", "video", "workflows"]
METHOD_WRAPPERS = property | classmethod | staticmethod
WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("cbr_fast/**/*.py"))
    if ">>>" in path.read_text(encoding="utf-8")
]


def public_names(module):
    """The classes and functions in ``__all__``, and those classes' own methods and properties."""
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.isclass(value) or inspect.isroutine(value):
            yield name, value
        for member, own in vars(value).items() if inspect.isclass(value) else ():
            if not member.startswith("_") and (inspect.isfunction(own) or isinstance(own, METHOD_WRAPPERS)):
                yield f"{name}.{member}", own


@pytest.mark.parametrize("package", [*PACKAGES, "data"])
def test_every_public_name_has_a_docstring(package):
    names = dict(public_names(import_module(f"cbr_fast.{package}")))
    assert names
    # A dataclass or a named tuple without one gets its signature instead.
    assert [
        name for name, value in names.items() if (value.__doc__ or f"{name}(").startswith(f"{name}(")
    ] == []


@pytest.mark.parametrize("package", ["cbr_fast", "cbr_fast.ops", "cbr_fast.workflows"])
def test_the_api_reference_holds_every_name(package):
    """These are listed one by one, since mkdocstrings passes over a function that has its module's name."""
    listed = re.findall(rf"^::: {package}\.(?:\w+\.)?(\w+)$", REFERENCE, re.MULTILINE)
    assert set(import_module(package).__all__) <= set(listed)


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_examples_give_their_output(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(import_module(module), verbose=False)
    assert attempted and not failed
