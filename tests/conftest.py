import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("CBR_DATA")
    if not folder:
        pytest.skip("CBR_DATA does not name the folder of real data")
    return Path(folder).resolve()
