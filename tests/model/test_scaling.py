import numpy as np
import pytest
import torch

from cbr_fast.model.scaling import Scaling, measure

ROWS = 5000


def standardised(training, testing):
    scaling = Scaling(training.shape[1], 1)
    scaling.adopt(measure(np.array_split(training, 3)))
    return scaling(torch.from_numpy(testing), [len(testing)])[0].numpy()


@pytest.fixture
def clean():
    return np.random.default_rng(0).normal([1e3, 0, -2], [1, 1e-4, 30], (ROWS, 3)).astype(np.float32)


def test_ordinary_columns_get_their_mean_and_deviation(clean):
    exact = clean.astype(float)
    np.testing.assert_allclose(standardised(clean, clean), (exact - exact.mean(0)) / exact.std(0), atol=1e-3)


@pytest.mark.parametrize(("count", "value"), [(1, 1e6), (1, 3e38), (10, -9999), (250, -9999)])
def test_wild_rows_leave_the_statistics_alone(clean, count, value):
    spoiled = clean.copy()
    spoiled[:: ROWS // count] = value
    np.testing.assert_allclose(standardised(spoiled, clean), standardised(clean, clean), atol=0.05)
    assert np.abs(standardised(spoiled, spoiled)).max() == 6
    assert measure([spoiled]).wild_rows[0].tolist() == list(range(0, ROWS, ROWS // count))


@pytest.mark.parametrize(
    "column",
    [
        np.zeros(ROWS),
        np.eye(1, ROWS, 77)[0] * 0.01,
        9.81 + np.spacing(np.float32(9.81)) * (np.arange(ROWS) % 3 - 1),
    ],
    ids=["constant", "one blip", "rounding"],
)
def test_a_column_that_taught_nothing_is_silent(column):
    unseen = np.float32([[0], [1], [9.8], [1e9]])
    assert not standardised(column.astype(np.float32)[:, None], unseen).any()


@pytest.mark.parametrize("active", [8, 100, 1000])
def test_a_rare_flag_still_speaks(active):
    flag = (np.arange(ROWS) < active).astype(np.float32)[:, None]
    off, on = standardised(flag, np.float32([[0], [1]]))[:, 0]
    assert on - off > 2


def test_a_sparse_column_is_not_flattened_by_a_wild_row():
    flag = (np.arange(ROWS) % 25 == 0).astype(np.float32)[:, None]
    flag[1] = 1e6
    off, on = standardised(flag, np.float32([[0], [1]]))[:, 0]
    assert on - off > 2


def test_rare_strong_movement_keeps_its_amplitudes():
    random = np.random.default_rng(0)
    sensor = random.normal(0, np.where(np.arange(ROWS) % 1000 < 50, 1, 1e-3)).astype(np.float32)[:, None]
    half, whole = standardised(sensor, np.float32([[0.5], [1]]))[:, 0]
    assert whole == pytest.approx(2 * half, rel=0.02) and whole > 4


def test_scattered_garbage_is_left_out(clean):
    spoiled = clean.copy()
    spoiled[::100] = np.random.default_rng(0).uniform(1e5, 1e9, (ROWS // 100, 3))
    np.testing.assert_allclose(standardised(spoiled, clean), standardised(clean, clean), atol=0.05)


def test_a_saturated_counter_does_not_spoil_whole_numbers():
    counts = np.random.default_rng(0).integers(-5, 6, (ROWS, 1)).astype(np.float32)
    spoiled = counts.copy()
    spoiled[100:108, 0] = [32767, -32768] * 4
    np.testing.assert_allclose(standardised(spoiled, counts), standardised(counts, counts), atol=0.05)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_half_precision_keeps_the_statistics(clean, dtype):
    scaling = Scaling(3, 1)
    scaling.adopt(measure([clean]))
    expected = scaling(torch.from_numpy(clean), [ROWS])[0]
    assert torch.equal(scaling.to(dtype)(torch.from_numpy(clean), [ROWS])[0], expected)
