"""Settings as people write them: a TOML file, and NAME=VALUE pairs."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cbr_fast.data.text import read_text
from cbr_fast.errors import InputError


def read_settings(path: Path | None, pairs: Sequence[str] = ()) -> dict[str, Any]:
    """The pairs take precedence. Their values are TOML too, except that a word needs no quotes."""
    try:
        settings = tomllib.loads(read_text(path)) if path else {}
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, got {pair!r}.")
        try:
            settings[name.strip()] = tomllib.loads(f"value = {value}")["value"]
        except (ValueError, RecursionError):
            settings[name.strip()] = value.strip()
    return {name.replace("-", "_"): value for name, value in settings.items()}
