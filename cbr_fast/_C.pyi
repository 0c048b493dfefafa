import numpy as np

# Videos (N,) int64, labels (N,) int64, segments (N, 2) float64, scores (N,) float64.
_Columns = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]

UNMATCHED: int
IGNORED: int
NEVER_REACHED: int

def match_detections(
    detections: _Columns,
    truths: _Columns,
    ambiguous: _Columns,
    thresholds: np.ndarray,
    class_count: int,
    thumos: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
def first_hit_ranks(detections: _Columns, truths: _Columns, thresholds: np.ndarray) -> np.ndarray: ...
