"""Rewrites the tables of docs/performance.md, and its chart, from benchmarks/results/*.json.

With a file name, it only prints that file's table.
"""

import json
import sys
from pathlib import Path

from pages import ROOT, markdown_table, replace_block

RESULTS = ROOT / "benchmarks/results"


def races(path):
    return [
        entry["extra_info"] for entry in json.loads(path.read_text())["benchmarks"] if entry["extra_info"]
    ]


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def times(ratio):
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x"


def row(race):
    name, target = race["name"], race["target"]
    if "gigabytes" in race:
        verdict = "" if race["gigabytes"] < target else " **missed**"
        return [
            name,
            "memory beyond the features",
            "",
            "",
            f"{race['gigabytes']:.2f} GB",
            f"under {target} GB{verdict}",
        ]
    ours = race["seconds"]["ours"]
    ratio, at_most = race["ratio"], race["at_most"]
    goal = "" if target is None else f"{'at most ' * at_most}{target:g}x"
    if target is not None and (ratio > target if at_most else ratio < target):
        goal += " **missed**"
    result = f"{times(ratio)} {'the time' if at_most else 'the speed'}"
    return [name, race["peer"], duration(ours), duration(race["seconds"][race["peer"]]), result, goal]


def table(path):
    machine = json.loads(path.read_text())["machine_info"]
    facts = machine["cbr"]
    hardware = f"{machine['cpu']['brand_raw']}, {facts['SIMD']}, {facts['threads'].split(',')[0]} threads"
    hardware = facts["GPUs"] if path.stem == "gpu" else hardware
    lines = markdown_table(["Work", "Against", "Ours", "Theirs", "Result", "Target"], map(row, races(path)))
    return f"{hardware}; torch {facts['torch']}; Python {facts['Python']}.\n\n{lines}"


def draw_chart(paths):
    import matplotlib
    from matplotlib.figure import Figure

    shown = [
        r
        for path in paths
        for r in races(path)
        if r.get("peer", "one thread") != "one thread" and not r["at_most"] and r["target"] != 1
    ]
    shown.sort(key=lambda race: race["ratio"])
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9})
    figure = Figure(figsize=(9, 0.3 * len(shown) + 0.8), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        [race["name"].replace("`", "") for race in shown], [race["ratio"] - 1 for race in shown], left=1
    )
    axes.bar_label(bars, [f"{times(race['ratio'])}  {race['peer']}" for race in shown], padding=4)
    axes.set(
        xscale="log",
        xlim=(1, 40 * shown[-1]["ratio"]),
        xlabel="times the speed of the named peer, on the CPU",
    )
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.margins(y=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "docs/speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(table(Path(sys.argv[1])))
    else:
        for results in RESULTS.glob("*.json"):
            replace_block(ROOT / "docs/performance.md", results.stem, table(results))
        draw_chart([RESULTS / "cpu.json", RESULTS / "detector.json"])
