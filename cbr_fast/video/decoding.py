"""A video file as a stream of frames on a player's clock. Damage is an error, never a shorter video."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer

from cbr_fast.video.files import CONTAINERS, VideoError

_LOCAL_ONLY = {"protocol_whitelist": "file", "format_whitelist": ",".join(CONTAINERS)}
# These store no presentation times, and FFmpeg's guesses at them go wrong around B-frames.
_DECODING_ORDER_ONLY = ("avi", "asf")
_DURATION_SLACK_SECONDS = 0.5  # by how much the header of a whole file may overstate its length
_RESTART_SECONDS = 0.5  # a longer step back is a new recording, not frames out of order
_BROADCAST_JUMP_SECONDS = 10.0  # as in FFmpeg: a longer step in an MPEG stream is a new recording too
_LONGEST_FRAME_SECONDS = 3600.0


@contextmanager
def open_video(path: Path) -> Iterator["Video"]:
    """Opens ``path``. Whatever FFmpeg objects to inside the block becomes a VideoError that names it."""
    url = f"file:{path.absolute()}"  # without "file:", FFmpeg takes a name with a colon in it for an address
    try:
        with av.open(url, "r", container_options=_LOCAL_ONLY, metadata_errors="replace") as container:
            yield Video(path, container)
    except av.FFmpegError as error:
        raise VideoError(
            f"{path} cannot be read as a video ({error.strerror}). It may be damaged, cut short, "
            "or another kind of file."
        ) from error


class Video:
    def __init__(self, path: Path, container: InputContainer) -> None:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.disposition & av.stream.Disposition.attached_pic:
            raise VideoError(f"{path} holds no video stream.")
        if stream.codec_context is None:
            raise VideoError(f"{path} uses a codec that PyAV cannot decode. Convert it to H.264.")
        stream.thread_type = "AUTO"
        self.path = path
        self.stream = stream
        self._container = container
        self._kind = container.format.name.split(",")[0]

    def frames(self) -> Iterator[tuple[av.VideoFrame, float]]:
        """Each frame, with the second at which it leaves the screen. The last of these is the duration.

        Zero is where the file's earliest stream starts, which is what players show.
        """
        start = self._container.start_time
        origin = None if start is None or self._kind in _DECODING_ORDER_ONLY else start / av.time_base
        may_jump = self._kind in ("mpegts", "mpeg")
        shown, since, length = None, 0.0, 0.0
        for frame in self._decode():
            time = since + length
            if (stamp := self._stamp(frame)) is not None:
                origin = stamp - time if origin is None else origin
                step = stamp - origin - since
                if step < -_RESTART_SECONDS or (may_jump and step > _BROADCAST_JUMP_SECONDS):
                    origin = stamp - time
                time = max(stamp - origin, since)
            length = self._length(frame)
            if max(time - since, length) > _LONGEST_FRAME_SECONDS:
                raise self._damage(since, "one frame lasts for over an hour")
            if shown is not None:
                yield shown, time
            shown, since = frame, time
        if shown is None:
            raise VideoError(f"{self.path} holds no frame that can be decoded.")
        yield shown, since + length

    def _stamp(self, frame: av.VideoFrame) -> float | None:
        ticks = frame.dts if self._kind in _DECODING_ORDER_ONLY else frame.best_effort_timestamp
        return None if ticks is None else self._seconds(ticks)

    def _length(self, frame: av.VideoFrame) -> float:
        """How long a frame lasts if no timestamp follows it."""
        ticks = frame.duration
        if self._kind == "mov" and self.stream.duration and frame.pts is not None:
            # MP4 keeps durations in decoding order, so with B-frames this one may be another frame's.
            ticks = min(ticks, (self.stream.start_time or 0) + self.stream.duration - frame.pts)
        return self._seconds(ticks) if ticks > 0 else 1 / float(self.stream.guessed_rate or 25)

    def _decode(self) -> Iterator[av.VideoFrame]:
        self._check_index()
        first, reached, end_of_data = None, 0.0, 0.0
        for packet in self._container.demux():  # all streams, as the sound may outlast the picture
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is not None and packet.time_base:
                end_of_data = max(end_of_data, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream.index != self.stream.index:
                continue
            if packet.size == 0 and stamp is not None:
                continue  # a repeated frame, which the decoder would take for the end of the stream
            try:
                frames = self.stream.decode(packet)
            except av.InvalidDataError as error:
                if first is None:
                    continue  # a recording may begin between two key frames
                raise self._damage(reached, "a frame cannot be decoded") from error
            for frame in frames:
                time = self._stamp(frame) or 0.0
                if frame.is_corrupt:
                    if first is None:
                        continue
                    raise self._damage(reached, "a frame is incomplete")
                first = time if first is None else first
                reached = max(reached, time - first)
                yield frame
        declared = self._declared_end()
        if end_of_data < declared - _DURATION_SLACK_SECONDS:
            raise self._cut_short(f"it should last {declared:.1f} s, but ends at {end_of_data:.1f} s")

    def _check_index(self) -> None:
        """MP4 lists where every frame lies, which shows a cut before any time is spent on encoding."""
        size = self._container.size
        if size is not None and any(entry.pos + entry.size > size for entry in self.stream.index_entries):
            raise self._cut_short("its index lists frames past the end of the file")

    def _declared_end(self) -> float:
        """Where the header says that the data ends; 0 for containers whose length FFmpeg only estimates."""
        if self._kind == "avi":
            return self._seconds(self.stream.frames)
        if self._kind in ("matroska", "flv", "mxf"):
            return (self._container.duration or 0) / av.time_base
        return 0.0

    def _seconds(self, ticks: int) -> float:
        return float(ticks * (self.stream.time_base or 0))

    def _damage(self, seconds: float, cause: str) -> VideoError:
        return VideoError(
            f"{self.path} is damaged near {seconds:.1f} s: {cause}. "
            "Copy it again, or re-encode it with ffmpeg to keep what can be played."
        )

    def _cut_short(self, sign: str) -> VideoError:
        return VideoError(f"{self.path} is cut short: {sign}. Copy or download it again.")
