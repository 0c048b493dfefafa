"""The docs' examples run, their commands parse, their links lead somewhere, and nothing is left out."""

import re
import shlex
import subprocess
import sys
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

import pytest

from cbr_fast import ops
from cbr_fast.model.settings import SETTING_TYPES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda page: page.name
    )


@pages_with("python")
def test_python_examples_run(page, tmp_path):
    code = "\n".join(blocks(page, "python"))
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_commands_parse():
    scripts = "".join(block for page in PAGES for block in blocks(page, "sh")).replace("\\\n", " ")
    commands = re.findall(r"(?:^|&& |-m )cbr(?:_fast\.cli)? (\w.*)", scripts, re.MULTILINE)
    assert len(commands) > 10
    for command in commands:
        name, *arguments = shlex.split(command, comments=True)
        parser = ArgumentParser(f"cbr {command}")
        import_module(f"cbr_fast.cli.{name}").add_arguments(parser)
        parser.parse_args(arguments)


def test_links_lead_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize(("page", "names"), [("settings", SETTING_TYPES), ("ops", ops.__all__)])
def test_the_reference_is_whole(page, names):
    text = (ROOT / f"docs/{page}.md").read_text(encoding="utf-8")
    assert [name for name in names if not re.search(rf"`{name}\b", text)] == []
