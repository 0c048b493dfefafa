"""The table of formats."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, NoReturn

from cbr_fast.data.annotations import activitynet, boris, data_sets, elan, framewise, label_studio, table
from cbr_fast.data.annotations.file import Entry, LabelFile
from cbr_fast.errors import InputError


class Format(NamedTuple):
    recognises: Callable[[LabelFile], object]
    read: Callable[[LabelFile], Iterator[Entry]]


# A file has the first format that recognises it.
FORMATS = {
    "elan": Format(lambda file: file.suffix == ".eaf", elan.read_elan),
    "label-studio": Format(label_studio.is_label_studio, label_studio.read_label_studio),
    "activitynet": Format(activitynet.is_activitynet, activitynet.read_activitynet),
    "bundle": Format(lambda file: file.suffix == ".bundle", data_sets.read_bundle),
    "thumos": Format(data_sets.is_thumos, data_sets.read_thumos),
    "boris": Format(boris.boris_header, boris.read_boris),
    "elan-table": Format(elan.elan_table_header, elan.read_elan_table),
    "raven": Format(table.raven_header, table.read_raven),
    "charades": Format(data_sets.charades_header, data_sets.read_charades),
    "table": Format(table.table_header, table.read_any_table),
    "frame-table": Format(framewise.frame_table_header, framewise.read_frame_table),
    "subsets": Format(table.subsets_header, table.read_subsets),
    "audacity": Format(table.audacity_header, table.read_audacity),
    "tvseries": Format(data_sets.is_tvseries, data_sets.read_tvseries),
    "dcase": Format(table.is_dcase, table.read_dcase),
    "frames": Format(framewise.is_framewise, framewise.read_framewise),
}
_WHAT_IS_READ = (
    "These are read: ELAN's files and tables, Label Studio's JSON, the exports of BORIS, Raven and Audacity, "
    "tables of actions or of frames, ActivityNet's JSON, action triples, and the files of THUMOS-14, "
    "TVSeries, Charades, DCASE and MS-TCN."
)
_WORKBOOK = "a workbook. Save its sheet of annotations as 'CSV UTF-8'"
_NOT_READ = dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers"), _WORKBOOK) | {
    ".boris": "a BORIS project. In BORIS, export its aggregated events as TSV or CSV, and give that file",
    ".slp": "a SLEAP project, which holds poses and not actions. Its analysis CSV can serve as features",
    ".pkl": "a pickle, which is never loaded. Save its actions as a table of video,start,end,label",
}
# The folders of these hold notes too, so only the files with such names are read.
_FILE_NAMES = {"thumos": data_sets.THUMOS_FILE, "tvseries": data_sets.TVSERIES_FILE}


def formats_of(files: list[LabelFile], given: str | None) -> list[tuple[LabelFile, str]]:
    """The format of each file of one folder. An empty file has that of the others."""
    found = [(file, given if given and file.suffix != ".bundle" else _recognise(file)) for file in files]
    present = [name for file, name in found if name and file.text.strip()]
    for name, pattern in _FILE_NAMES.items():
        if name in present and (named := [file for file in files if pattern.fullmatch(file.path.name)]):
            return [(file, name) for file in named]
    usual = next(iter(present), given)
    return [(file, (name if file.text.strip() else usual) or _refuse(file)) for file, name in found]


def _recognise(file: LabelFile) -> str | None:
    if file.suffix in _NOT_READ:
        raise InputError(f"{file.path} is {_NOT_READ[file.suffix]}.")
    try:
        if not file.text.strip():
            return None
    except InputError as error:
        if file.suffix in (".csv", ".tsv", ".txt", ".json") or not file.path.is_file():
            raise
        raise InputError(f"{file.path} is not UTF-8 text. {_WHAT_IS_READ}") from error
    names = ("label-studio", "activitynet") if file.suffix == ".json" else FORMATS
    return next((name for name in names if FORMATS[name].recognises(file)), None)


def _refuse(file: LabelFile) -> NoReturn:
    if not file.text.strip():
        raise InputError(f"{file.path} is empty.")
    raise InputError(
        f"{file.path} holds no annotations in a known format, and has no header such as "
        f"video,start,end,label; it begins {file.beginning}. Name a table's columns with `columns`, "
        f"or give the `format`. {_WHAT_IS_READ}"
    )
