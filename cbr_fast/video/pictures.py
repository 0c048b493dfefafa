"""A decoded frame as a viewer sees it: RGB, upright, with square pixels."""

import threading

import av
import numpy as np
import torch
from av.video.reformatter import ColorPrimaries, ColorTrc, Interpolation, VideoReformatter

from cbr_fast.video.decoding import Video
from cbr_fast.video.files import VideoError

_HDR = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
_WIDEST_ASPECT = 50  # a thinner picture could take gigabytes once it is stretched, or scaled for a crop
# The default conversion rounds differently from one processor to the next.
_EXACT = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.BITEXACT


class _ForOneThread(threading.local):
    def __init__(self) -> None:
        self.reformatter = VideoReformatter()


class Display:
    """Shows the frames of one video, on any number of threads. ``first`` says which way is up."""

    def __init__(self, video: Video, first: av.VideoFrame) -> None:
        self._path = video.path
        self._pixel_aspect = video.stream.sample_aspect_ratio or 1
        self._own = _ForOneThread()
        self._matrix = _display_matrix(first)  # read once: side data ties a frame into a reference cycle

    def picture(self, frame: av.VideoFrame) -> torch.Tensor:
        """``Tensor[3, H, W]`` of uint8."""
        width = round(frame.width * self._pixel_aspect)
        if not 1 / _WIDEST_ASPECT <= width / frame.height <= _WIDEST_ASPECT:
            raise VideoError(f"{self._path} is {width} x {frame.height} pixels, which is too thin to encode.")
        is_hdr = frame.color_trc in _HDR
        rgb = self._own.reformatter.reformat(  # takes the colour matrix and range from the frame's tags
            frame,
            width=width,
            format="rgb24",
            interpolation=_EXACT,
            dst_color_trc=ColorTrc.BT709 if is_hdr else None,
            dst_color_primaries=ColorPrimaries.BT709 if is_hdr else None,
        )
        return torch.from_numpy(_upright(rgb.to_ndarray(), self._matrix).copy()).permute(2, 0, 1)


def _display_matrix(frame: av.VideoFrame) -> np.ndarray:
    """The 2 x 2 matrix that takes a stored (x, y) to the screen; ``frame.rotation`` misreads mirrors."""
    data = frame.side_data.get("DISPLAYMATRIX")
    return np.eye(2) if data is None else np.frombuffer(bytes(data), np.int32).reshape(3, 3)[:2, :2]


def _upright(pixels: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):
        pixels, matrix = pixels.swapaxes(0, 1), matrix[::-1]
    return pixels[:: -1 if matrix[1, 1] < 0 else 1, :: -1 if matrix[0, 0] < 0 else 1]
