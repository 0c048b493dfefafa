"""One self-contained HTML page of timelines, curves and errors."""
