import json
import logging

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _keep_notes(caplog):
    caplog.set_level(logging.INFO, logger="cbr_fast")


@pytest.fixture
def write(tmp_path):
    """Writes text, bytes, a JSON value or an array under tmp_path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            np.save(path, content)
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return path

    return write


@pytest.fixture
def matrix():
    generator = np.random.default_rng(0)
    return lambda *shape: generator.standard_normal(shape, dtype=np.float32)
