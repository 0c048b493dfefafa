"""Writing measured tables into the docs."""

import statistics
from pathlib import Path

ROOT = Path(__file__).parents[1]


def markdown_table(header, rows):
    return "\n".join("| " + " | ".join(cells) + " |" for cells in [header, ["---"] * len(header), *rows])


def spread(fractions):
    """The mean in percent, and the standard deviation if there are several."""
    mean = f"{100 * statistics.fmean(fractions):.1f}"
    return f"{mean} ± {100 * statistics.stdev(fractions):.1f}" if len(fractions) > 1 else mean


def replace_block(page, name, text):
    """Replaces what stands between `<!-- name -->` and `<!-- /name -->`."""
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    before, rest = page.read_text().split(opening)
    page.write_text(f"{before}{opening}\n{text}\n{closing}{rest.split(closing)[1]}")
