import pytest

from cbr_fast.data import Timing, load_dataset
from cbr_fast.data.synthetic import RATE


@pytest.fixture(scope="session")
def dataset(synthetic):
    return load_dataset(
        synthetic / "features", synthetic / "annotations.json", Timing(rate=RATE), subset="train"
    )
