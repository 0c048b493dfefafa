"""Rewrites the tables of docs/performance.md, and its chart, from benchmarks/results/*.json.

With a file name, it only prints that file's table, with each row's target and whether it was missed.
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
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-4 else f"{seconds * 1e6:.0f} µs"


def times(ratio):
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x"


def row(race):
    if "gigabytes" in race:
        return [race["name"], "", f"{race['gigabytes']:.2f} GB", "", ""]
    ours = duration(race["seconds"]["ours"])
    if "peer" not in race:
        return [race["name"], "", ours, "", ""]
    result = f"{times(race['ratio'])} {'the time' if race['at_most'] else 'the speed'}"
    return [race["name"], race["peer"], ours, duration(race["seconds"][race["peer"]]), result]


def verdict(race):
    target = race["target"]
    if target is None:
        return ""
    figure, at_most = (race["gigabytes"], True) if "gigabytes" in race else (race["ratio"], race["at_most"])
    is_missed = figure > target if at_most else figure < target
    return f"at {'most' if at_most else 'least'} {target:g}{', MISSED' * is_missed}"


def table(path, targets=False):
    machine = json.loads(path.read_text())["machine_info"]
    facts = machine["cbr"]
    hardware = f"{machine['cpu']['brand_raw']}, {facts['SIMD']}, {facts['threads'].split(',')[0]} threads"
    hardware = f"{facts['GPUs']}, beside {hardware}" if path.stem == "gpu" else hardware
    header = ["Work", "Against", "Ours", "Theirs", "Result"] + ["Target"] * targets
    lines = markdown_table(header, (row(race) + [verdict(race)] * targets for race in races(path)))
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
        print(table(Path(sys.argv[1]), targets=True))
    else:
        for results in RESULTS.glob("*.json"):
            replace_block(ROOT / "docs/performance.md", results.stem, table(results))
        draw_chart([RESULTS / "cpu.json", RESULTS / "detector.json"])
