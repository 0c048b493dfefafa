"""The docs' examples run, their commands parse, their links lead somewhere, and their tables are true."""

import ast
import inspect
import re
import shlex
import subprocess
import sys
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

import pytest

from cbr_fast import CBR, ops
from cbr_fast.cli import COMMANDS
from cbr_fast.model.settings import SETTING_TYPES

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]


def text(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text(page), re.MULTILINE | re.DOTALL)


def prose(page):
    return re.sub(r"^```.*?^```", "", text(page), flags=re.MULTILINE | re.DOTALL)


def table_rows(page):
    return [line.strip("| ").split(" | ") for line in prose(page).splitlines() if line.startswith("| ")]


def parser_of(command):
    parser = ArgumentParser(f"cbr {command}")
    import_module(f"cbr_fast.cli.{command}").add_arguments(parser)
    return parser


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run(page, tmp_path):
    """A block that needs the reader's own files is marked `py`, and is only parsed."""
    code = "\n".join(blocks(page, "python"))
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_the_other_python_examples_import_names_that_exist():
    nodes = [node for page in PAGES for block in blocks(page, "py") for node in ast.walk(ast.parse(block))]
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and "cbr_fast" in node.module]
    assert imports
    exec(ast.unparse(ast.Module(imports, [])), {})


def test_commands_parse():
    scripts = "".join(block for page in PAGES for block in blocks(page, "sh")).replace("\\\n", " ")
    commands = re.findall(r"(?:^|&& |-m )cbr(?:_fast\.cli)? (\w.*)", scripts, re.MULTILINE)
    assert len(commands) > 10
    for command in commands:
        name, *arguments = shlex.split(command, comments=True)
        parser_of(name).parse_args(arguments)


@pytest.mark.parametrize(
    ("page", "command"), [("video", "extract"), ("evaluation", "evaluate"), ("report", "report")]
)
def test_a_table_of_options_lists_those_of_its_command(page, command):
    firsts = " ".join(row[0] for row in table_rows(ROOT / f"docs/{page}.md"))
    listed, usage = (set(re.findall(r"--[\w-]+", own)) for own in (firsts, parser_of(command).format_usage()))
    assert listed - {"--out"} == usage - {"--out"}


@pytest.mark.parametrize("command", COMMANDS)
def test_help_cites_no_file_of_the_repository(command):
    """An installed wheel holds only the package."""
    assert not re.findall(
        r"\S*(?:\.md\b|README|\b(?:docs|benchmarks|tests|csrc)/)", parser_of(command).format_help()
    )


def test_links_lead_to_files_and_headings():
    def leads_somewhere(page, path, anchor):
        target = page.parent / path if path else page
        if not (anchor and target.exists()):
            return target.exists()
        headings = re.findall(r"^#+ (.*)", prose(target).lower(), re.MULTILINE)
        return anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]

    pattern = r"\]\((?!http)([^)#]*)#?([^)]*)\)"
    links = [(page, *link) for page in PAGES for link in re.findall(pattern, prose(page))]
    assert links
    assert [link for link in links if not leads_somewhere(*link)] == []


@pytest.mark.parametrize(("recipe", "column"), [("paper", 1), ("plus", 2)])
def test_the_tables_of_settings_hold_the_recipes_values(recipe, column):
    lines = re.findall(r"^\| `\w+` \|(?:[^|\n]*\|){3}$", text(ROOT / "docs/settings.md"), re.MULTILINE)
    cells = {row[0]: row[column] for row in ([c.strip(" `") for c in line.split("|")[1:]] for line in lines)}
    assert cells.keys() == SETTING_TYPES.keys()
    in_words = {"true": True, "false": False, "√2": 2**0.5, "no limit": 1e9}
    for name, value in CBR(4, 2, (5, 40), recipe).recipe.settings.items():
        cell = cells[name]
        if name != "regions" and cell not in ("", "fitted"):
            stated = (
                in_words.get(cell, cell)
                if isinstance(value, str) or cell in in_words
                else ast.literal_eval(cell)
            )
            assert stated == (list(value) if isinstance(value, tuple) else value), name


def test_the_table_of_ops_holds_their_signatures():
    page = ROOT / "docs/ops.md"
    assert [name for name in ops.__all__ if not re.search(rf"`{name}\b", text(page))] == []
    calls = re.findall(r"^\| `(\w+\(.*?\))` \|", text(page), re.MULTILINE)
    assert len(calls) > 10
    for call in (ast.parse(call, mode="eval").body for call in calls):
        parameters = inspect.signature(getattr(ops, call.func.id)).parameters
        required = [name for name, own in parameters.items() if own.default is own.empty]
        assert [argument.id for argument in call.args] == required, call.func.id
        for keyword in call.keywords:
            assert ast.literal_eval(keyword.value) == parameters[keyword.arg].default, call.func.id
