"""Brings the columns of feature tables into one order, by their headings."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cbr_fast.data.features.stored import StoredArray
from cbr_fast.data.messages import Problems, some_names
from cbr_fast.data.names import label_key, pair_names
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)


def match_columns(
    arrays: dict[str, StoredArray], trained: Sequence[str], width: int | None, problems: Problems
) -> tuple[dict[str, StoredArray], tuple[str, ...]]:
    """One stream's arrays with the same columns, and the headings of those.

    Args:
        trained: the model's headings, if it has any. Without them, the first table sets the order.
        width: the model's width, if this is its only stream.
    """
    tables = [array.columns for array in arrays.values() if array.columns]
    # A column that rises evenly in every table is a clock, whatever it is called.
    rising = [{clock.heading for clock in table.rising.values()} for table in tables]
    clocks = set.intersection(*rising) - set(trained) if tables else set()
    left_out: dict[str, None] = {}
    wanted, unheaded, matched = tuple(trained), [], {}
    for name, array in arrays.items():
        table, count = array.columns, array.shape[1]
        if table is None or not table.headings:
            unheaded.append(name)
        if table is None:
            matched[name] = array
            continue
        counters = {column: clock for column, clock in table.rising.items() if clock.heading in clocks}
        if len(counters) == count or (count == width and not (trained and table.headings)):
            counters = {}
        order = [column for column in range(count) if column not in counters]
        left_out |= dict.fromkeys([*table.left_out, *(clock.heading for clock in counters.values())])
        with problems.gather():
            if table.headings:
                own = {table.headings[column]: column for column in order}
                wanted = wanted or tuple(own)
                pairs = pair_names(wanted, own, label_key)
                extra = sorted(own.keys() - pairs.values())
                if len(pairs) < len(wanted) or (extra and not trained):
                    raise _other_columns(array, [h for h in wanted if h not in pairs], extra, bool(trained))
                left_out |= dict.fromkeys(extra)
                order = [own[pairs[heading]] for heading in wanted]
            matched[name] = replace(
                array,
                rows_first=array.rows_first or bool(counters),
                clock=array.clock or next(iter(counters.values()), None),
                column_order=None if order == list(range(count)) else np.array(order),
            )
    if left_out:
        logger.info("These columns are not features, and are left out: %s.", some_names(left_out))
    if wanted and unheaded:
        logger.info(
            "Taking the columns of %s, which have no headings, as %s.",
            some_names(unheaded, 3),
            some_names(wanted),
        )
    return matched, wanted


def _other_columns(array: StoredArray, lacking: list[str], extra: list[str], trained: bool) -> InputError:
    faults = [f"{verb} {some_names(names)}" for verb, names in (("lacks", lacking), ("has", extra)) if names]
    other = "the tables that the model was trained on" if trained else "the first table"
    return InputError(
        f"Unlike {other}, {array.path} {' and '.join(faults)}. Columns are matched by their headings, "
        "so give every table the same ones."
    )
