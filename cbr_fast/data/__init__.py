"""File formats and the time base: the only package that knows how files are laid out."""

from cbr_fast.data.annotations import AnnotationFiles, read_annotations
from cbr_fast.data.dataset import Dataset, LabelledVideo, load_dataset
from cbr_fast.data.features.extracted import write_features
from cbr_fast.data.features.opening import open_features
from cbr_fast.data.features.sources import FeatureSet, FeatureSource
from cbr_fast.data.names import align_results, match_videos
from cbr_fast.data.paths import as_paths
from cbr_fast.data.records import (
    Annotations,
    FeatureKind,
    FeatureRows,
    Layout,
    Provenance,
    Recording,
    VideoAnnotations,
)
from cbr_fast.data.results.read import read_results
from cbr_fast.data.results.record import Results
from cbr_fast.data.results.summary import write_summary
from cbr_fast.data.results.write import check_results_path, is_for_people, write_results
from cbr_fast.data.subsets import select_subset, training_subset
from cbr_fast.data.timebase import TimeBase, Timing

__all__ = [
    "AnnotationFiles",
    "Annotations",
    "Dataset",
    "FeatureKind",
    "FeatureRows",
    "FeatureSet",
    "FeatureSource",
    "LabelledVideo",
    "Layout",
    "Provenance",
    "Recording",
    "Results",
    "TimeBase",
    "Timing",
    "VideoAnnotations",
    "align_results",
    "as_paths",
    "check_results_path",
    "is_for_people",
    "load_dataset",
    "match_videos",
    "open_features",
    "read_annotations",
    "read_results",
    "select_subset",
    "training_subset",
    "write_features",
    "write_results",
    "write_summary",
]
