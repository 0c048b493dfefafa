import csv
from fractions import Fraction

import numpy as np
import pytest
import torch

from cbr_fast.data.timebase import Timing
from cbr_fast.video import encode_video, load_encoder


@pytest.fixture(scope="session")
def av():
    return pytest.importorskip("av")


@pytest.fixture(scope="session")
def write_video(av):
    """Writes RGB pictures, or flat grey levels, at ``fps`` or at the given ``times``."""

    def write(
        path, pictures, *, fps=10, times=None, codec="libx264", configure=None, convert=None, **options
    ):
        path.parent.mkdir(parents=True, exist_ok=True)
        tick = Fraction(1, fps if times is None else 1000)
        with av.open(f"file:{path}", "w", container_options=options) as container:
            settings = {"crf": "12", "preset": "veryfast"} if codec == "libx264" else {}
            stream = container.add_stream(codec, rate=fps, options=settings)
            stream.codec_context.time_base = tick
            for index, picture in enumerate(pictures):
                if np.isscalar(picture):
                    picture = np.full((48, 64, 3), picture, np.uint8)
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
                if index == 0:
                    stream.width, stream.height = frame.width, frame.height
                    if configure:
                        configure(stream)
                frame = frame.reformat(**(convert or {"format": "yuv420p", "dst_color_range": "MPEG"}))
                frame.pts = index if times is None else round(times[index] / tick)
                frame.time_base = tick
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        return path

    return write


@pytest.fixture(scope="session")
def mean_colour():
    """An encoder whose three features can be checked by hand."""
    return torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())


@pytest.fixture(scope="session")
def grey_levels(mean_colour):
    """The grey level, from 0 to 255, of each row of a video."""

    def levels(path, rate):
        encoder = load_encoder({"name": "module", "size": 16}, "cpu", mean_colour)
        return encode_video(path, encoder, Timing(rate=rate))[0].mean(axis=1) * 255

    return levels


@pytest.fixture(scope="session")
def noise():
    return np.random.default_rng(0).integers(0, 256, (60, 48, 64, 3), np.uint8)


@pytest.fixture(scope="session")
def arrangements(av, write_video, real_data, tmp_path_factory):
    """A folder of long videos in which signed words alternate with other signs, which are background.

    It holds train/*.mp4 with labels.csv, and unseen.mp4, in another order, with unseen.csv.
    """
    fps, actions = 15, ["book", "milk", "walk"]
    others = ["again", "bird", "eat", "help", "hungry", "no", "thanks", "want", "yes"]
    clips = {}
    for word in actions + others:
        with av.open(real_data / "videos" / f"{word}.mkv") as container:
            frames = container.decode(video=0)
            clips[word] = [frame.to_ndarray(width=320, height=240, format="rgb24") for frame in frames]

    folder, random = tmp_path_factory.mktemp("arrangements"), np.random.default_rng(0)

    def arrange(path, order):
        pictures, rows = [], []
        for action in [*order, None]:
            for word in filter(None, [str(random.choice(others)), action]):
                start = len(pictures) / fps
                # Another speed and phase each time, so that no two takes have the same frames.
                picks = np.arange(random.uniform(0, 2), len(clips[word]), random.uniform(1.7, 2.3))
                pictures += [clips[word][int(pick)] for pick in picks]
                if word == action:
                    rows.append([path.stem, start, len(pictures) / fps, word])
        write_video(path, pictures, fps=fps)
        return rows

    orders = [[0, 1, 2], [1, 2, 0], [2, 0, 1], [0, 2, 1]]
    labels = {"labels.csv": [], "unseen.csv": arrange(folder / "unseen.mp4", actions[::-1])}
    for number, order in enumerate(orders):
        labels["labels.csv"] += arrange(folder / "train" / f"take{number}.mp4", [actions[i] for i in order])
    for name, rows in labels.items():
        with (folder / name).open("w", newline="") as file:
            csv.writer(file).writerows([["video", "start", "end", "label"], *rows])
    return folder
