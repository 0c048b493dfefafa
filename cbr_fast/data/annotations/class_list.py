"""Lists of ``id name`` lines: THUMOS-14's detclasslist.txt and MS-TCN's mapping.txt."""

import re
from pathlib import Path

from cbr_fast.data.messages import quoted
from cbr_fast.data.text import numbered_lines, read_text
from cbr_fast.errors import InputError


def read_class_list(path: Path) -> dict[int, str]:
    names: dict[int, str] = {}
    for number, line in numbered_lines(read_text(path)):
        match = re.fullmatch(r"(-?[0-9]{1,9})\s+(.+)", line)
        if not match or names.setdefault(int(match[1]), match[2]) != match[2]:
            raise InputError(
                f"{path}, line {number}: expected a new id and a class name, got {quoted(line)}."
            )
    return names
