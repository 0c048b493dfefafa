"""Feature files of any layout, opened as one set."""
