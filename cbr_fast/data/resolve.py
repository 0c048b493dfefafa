"""Gives opened features their clocks, and holds them to one kind. Training and detection both come here."""

import logging
import math
from dataclasses import replace
from statistics import median
from typing import Any, NamedTuple

from cbr_fast.data.features.sources import ALWAYS_BRIDGED_ROWS, FeatureSet, FeatureSource, Resampled
from cbr_fast.data.fit import Fit, check_fit
from cbr_fast.data.messages import Problems, counted, quoted, some_names
from cbr_fast.data.records import Annotations, FeatureKind, Recording, VideoAnnotations
from cbr_fast.data.timebase import TimeBase, Timing
from cbr_fast.errors import InputError

logger = logging.getLogger(__name__)

TIMING_FLAGS = "`rate` or `stride`"
_ENCODER_FLAGS = "--encoder, --frames and --framing of `cbr extract`"
BRIDGED_SECONDS = 1.0
_SAME_RATE = 0.01  # 29.97 and 30 rows a second are not worth resampling
_SIMILAR_FRAME_RATE = 1 / 3


class Resolved(NamedTuple):
    recordings: list[Recording]
    kind: FeatureKind
    sources: dict[str, FeatureSource]  # of the recordings, before any resampling


def resolve(
    features: FeatureSet,
    truth: Annotations | None,
    timing: Timing | None,
    fps: float | None,
    like: FeatureKind | None,
    problems: Problems,
    timing_name: str = TIMING_FLAGS,
) -> Resolved:
    """Each video's recording, and the kind that they share. One video's faults go to ``problems``.

    Args:
        features: under the names that ``truth`` has for them.
        like: a model's kind of features, to whose rate the rows are resampled.
        timing_name: what the user calls the timing.
    """
    declared = timing or (like.timing if like else None)
    if truth and (rows := _rescaled_rows(features.videos, truth, declared, fps)):
        logger.warning(
            "Every video has %d rows, whatever its duration, so the features are taken as rescaled to that "
            "length. Each video's rate is its rows over its duration.",
            rows,
        )
        timing = Timing(rows_per_video=rows)
    mixed = Problems()
    with mixed.gather():
        encoder = _shared_encoder(features.videos, like)
    with mixed.gather():
        shared = like.timing if like else _shared_timing(features.videos, timing)
    mixed.raise_any()

    recordings, sources, fits, assumed_steps = [], {}, [], []
    for name, source in features.videos.items():
        known = truth.videos[name] if truth else None
        extracted = source.provenance is not None
        if like is None:
            own = shared.at_fps(shared.fps or (known and known.fps) or fps)
        elif extracted:
            own = _shared_timing({name: source}, timing)
        else:
            own = _timing_for_model(source, known, timing, fps, shared)
        stated = (known and known.duration) or (source.provenance and source.provenance.duration)
        time_base = TimeBase(stated / source.rows) if own.rows_per_video and stated else own.time_base()
        if timing is None and not extracted and not own.rows_per_video:
            assumed_steps.append(time_base.step)
        with problems.gather():
            source = sources[name] = _on_clock(source, time_base)
            if known:
                fits.append(Fit(name, source.rows, time_base, known, extracted or source.is_timed))
            recording = Recording(name, source, time_base, stated or time_base.duration(source.rows))
            if like:
                same_frames = not extracted and own.stride is not None and own.stride == shared.stride
                recording = at_models_rate(recording, shared, own.fps, same_frames)
            recordings.append(recording)
    check_fit(fits, timing or shared, timing_name)
    _note_clocks(recordings, sources, assumed_steps, shared)

    if like is None:
        kind = FeatureKind(features.width, shared, features.streams, features.columns, encoder)
    elif timing and timing.rate and shared.stride and not shared.fps:  # these rows could not be resampled
        kind = replace(like, timing=timing)
    else:
        kind = like
    return Resolved(recordings, replace(kind, layout=features.layout), sources)


def at_models_rate(
    recording: Recording, trained: Timing, fps: float | None, same_frames: bool = False
) -> Recording:
    """Resamples the rows, unless the model counts frames at a rate that neither it nor ``fps`` gives.

    Rows of the ``same_frames`` as the model's are what it knows, unless their frame rate is far from its own.
    """
    if trained.stride and not (trained.fps or fps):
        return recording
    own, rows_per_video = recording.time_base, trained.rows_per_video
    step = recording.duration / rows_per_video if rows_per_video else trained.time_base(fps).step
    if math.isclose(step, own.step, rel_tol=_SIMILAR_FRAME_RATE if same_frames else _SAME_RATE):
        return recording
    rows = Resampled(recording.features, step / own.step)
    return replace(recording, features=rows, time_base=TimeBase(step, own.offset))


def _rescaled_rows(
    sources: dict[str, FeatureSource], truth: Annotations, timing: Timing | None, fps: float | None
) -> int | None:
    """The number of rows that all videos have, if their durations are too far apart for any one rate."""
    durations = {name: duration for name in sources if (duration := truth.videos[name].duration)}
    counts = {source.rows for source in sources.values()}
    knows_rate = any(source.provenance or source.is_timed for source in sources.values())
    if len(counts) != 1 or len(durations) < len(sources) or knows_rate:
        return None
    [rows] = counts
    usual = TimeBase(median(durations.values()) / rows)

    def is_off(name: str) -> bool:
        video, time_bases = truth.videos[name], [usual]
        if timing and timing.stride and (timing.fps or video.fps or fps):  # frame rates may differ
            time_bases.append(timing.time_base(video.fps or fps))
        return all(Fit(name, rows, time_base, video).is_off for time_base in time_bases)

    if sum(map(is_off, sources)) <= max(len(sources) / 4, 1):
        return None
    shortest = sources[min(durations, key=durations.__getitem__)]
    is_padded = not shortest.parts[0].read(rows - 1, rows).any()
    return None if is_padded else rows


def _on_clock(source: FeatureSource, time_base: TimeBase) -> FeatureSource:
    """Puts the rows of tables where their time columns say, and sets how long a gap may be."""
    longest_gap = max(ALWAYS_BRIDGED_ROWS, round(min(BRIDGED_SECONDS / time_base.step, source.rows)))
    parts = list(source.parts)
    for stream, part in enumerate(parts):
        if part.clock:
            order = part.clock.row_order(part.path, time_base.step, longest_gap)
            parts[stream] = replace(part, row_order=order)
    return FeatureSource(source.name, tuple(parts), longest_gap)


def _note_clocks(
    recordings: list[Recording],
    sources: dict[str, FeatureSource],
    assumed_steps: list[float],
    trained: Timing,
) -> None:
    if assumed_steps:
        rates = dict.fromkeys(f"{1 / step:.4g}" for step in (max(assumed_steps), min(assumed_steps)))
        logger.info("Assuming %s rows a second; %s gives another.", " to ".join(rates), TIMING_FLAGS)
    if count := sum(isinstance(recording.features, Resampled) for recording in recordings):
        logger.info("Resampling the rows of %s to the model's %s.", counted(count, "video"), trained)
    if late := [name for name, s in sources.items() if any(p.clock and p.clock.starts_late for p in s.parts)]:
        logger.warning(
            "The time or frame column of %s does not start at 0. Times count from the first row.",
            some_names(late, 3),
        )


def stream_encoders(encoder: dict[str, Any] | None) -> list[dict[str, Any] | None]:
    """The spec of each stream, from a `FeatureKind.encoder`. None stands for one that was not extracted."""
    return encoder["streams"] if encoder and encoder.keys() == {"streams"} else [encoder]


def _shared_encoder(sources: dict[str, FeatureSource], like: FeatureKind | None) -> dict[str, Any] | None:
    """The encoder of all the features, if they have one. Those of different encoders are never mixed."""
    trained = stream_encoders(like.encoder if like else None)
    first = {stream: ("the model's training set", spec) for stream, spec in enumerate(trained) if spec}
    cure = "Extract it again with the model's" if first else "Extract them all with the same"
    for name, source in sources.items():
        for stream, made in enumerate(part.provenance for part in source.parts):
            if made is None:
                continue
            other, encoder = first.setdefault(stream, (quoted(name), made.encoder))
            if made.encoder != encoder:
                raise InputError(
                    f"{quoted(name)} was extracted with another encoder than {other}: "
                    f"{_differences(made.encoder, encoder)}. {cure} {_ENCODER_FLAGS}."
                )
    streams = enumerate(zip(*(source.parts for source in sources.values()), strict=True))
    specs = [first[index][1] if all(p.provenance for p in parts) else None for index, parts in streams]
    return None if not any(specs) else specs[0] if len(specs) == 1 else {"streams": specs}


def _differences(own: dict[str, Any], other: dict[str, Any]) -> str:
    def shown(spec: dict[str, Any], key: str) -> str:
        return quoted(spec[key]) if key in spec else "not set"

    keys = [key for key in own | other if key not in own.keys() & other or own[key] != other[key]]
    return "; ".join(f"its {quoted(key)} is {shown(own, key)}, against {shown(other, key)}" for key in keys)


def _shared_timing(sources: dict[str, FeatureSource], given: Timing | None) -> Timing:
    stored = {
        name: part.provenance.timing for name, s in sources.items() for part in s.parts if part.provenance
    }
    if given is None and len(stored) < len(sources):
        raise InputError(
            "The features do not say how far apart their rows are. Give `rate` (rows a second), "
            "or `stride` (frames between rows) with `window` and `fps` as needed."
        )
    timing = given or next(iter(stored.values()))
    for name, own in stored.items():
        if own != timing and not _same_clock(own, timing):
            fix = "Leave out `rate` and `stride`." if given else "Extract them all with the same settings."
            raise InputError(f"{quoted(name)} was extracted with {own}, not {timing}. {fix}")
    return timing


def _same_clock(first: Timing, second: Timing) -> bool:
    if not all(timing.rate or timing.fps for timing in (first, second)):
        return False
    a, b = first.time_base(), second.time_base()
    return math.isclose(a.step, b.step, rel_tol=1e-6) and math.isclose(a.offset, b.offset, abs_tol=1e-6)


def _timing_for_model(
    source: FeatureSource,
    known: VideoAnnotations | None,
    given: Timing | None,
    fps: float | None,
    trained: Timing,
) -> Timing:
    """What was typed comes first, then the annotations, then the model."""
    timing = given or trained
    if timing.stride is None:
        return timing
    same_stride = timing.stride == trained.stride
    timing = replace(timing, window=timing.window or (trained.window if same_stride else None))
    if typed := fps or (given.fps if given else None):
        return timing.at_fps(typed)
    options = [timing.at_fps(rate) for rate in (known.fps if known else None, trained.fps) if rate]
    if len(options) < 2 or known is None or (duration := known.duration) is None:
        return options[0] if options else timing
    # Features are often made at one fixed rate whatever the video's own, which the number of rows shows.
    return min(options, key=lambda option: abs(option.time_base().duration(source.rows) - duration))
