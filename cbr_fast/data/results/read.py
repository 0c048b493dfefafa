"""Reading detections and proposals: choosing the reader, then naming the classes."""

from pathlib import Path

from cbr_fast.data.records import Annotations
from cbr_fast.data.results.class_ids import name_classes
from cbr_fast.data.results.read_json import read_activitynet
from cbr_fast.data.results.read_text import read_results_table, read_thumos
from cbr_fast.data.results.record import Results
from cbr_fast.data.tables import header_of
from cbr_fast.errors import InputError

_FROM_ACTIONFORMER = (
    "If it is ActionFormer's eval_results.pkl and you trust it, this Python converts it: import pandas; "
    "pandas.DataFrame(pandas.read_pickle('eval_results.pkl')).to_csv('eval_results.csv', index=False)"
)


def read_results(path: str | Path, annotations: Annotations | None = None) -> Results:
    """Reads detections in seconds, reversed ones included. ``annotations`` name classes that are numbered."""
    path = Path(path)
    suffix = path.suffix.lower()
    thumos_text = suffix == ".txt" and not header_of(path)
    if suffix == ".json":
        results = read_activitynet(path)
    elif thumos_text:
        results = read_thumos(path)
    elif suffix in (".csv", ".tsv", ".txt"):
        results = read_results_table(path)
    elif suffix in (".pkl", ".pickle"):
        raise InputError(f"{path} is a pickle, which could run code, so it is not read. {_FROM_ACTIONFORMER}")
    else:
        raise InputError(f"Cannot read results from {path}: the name must end in .json, .csv, .tsv or .txt.")
    return results if annotations is None else name_classes(results, annotations, path, thumos_text)
