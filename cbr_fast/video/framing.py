"""How a picture of any shape becomes a network's input."""

import math
from dataclasses import dataclass

import torch
from torch.nn.functional import interpolate


@dataclass(frozen=True)
class Framer:
    """Frames uint8 pictures, ``Tensor[3, H, W]``, for a network that was made for ``size`` x ``size``."""

    size: int
    resampling: str
    cell: int | None = None  # the network takes any grid of cells this wide; None if it takes only the square
    side_before_crop: int | None = None  # by default ``size``

    def whole(self, picture: torch.Tensor) -> torch.Tensor:
        """All of the picture, in no more pixels than the square. It keeps its shape if the network allows."""
        if self.cell is None:
            return self._scale(picture, self.size, self.size)
        height, width = picture.shape[1:]
        cells = (self.size // self.cell) ** 2
        across = max(1, round(math.sqrt(cells * min(height, width) / max(height, width))))
        short, long = across * self.cell, cells // across * self.cell
        return self._scale(picture, short, long) if height <= width else self._scale(picture, long, short)

    def crop(self, picture: torch.Tensor) -> torch.Tensor:
        """The central square, from which all features of format 1 were made."""
        sides = picture.shape[1:]
        height, width = ((self.side_before_crop or self.size) * side // min(sides) for side in sides)
        top, left = (height - self.size) // 2, (width - self.size) // 2
        return self._scale(picture, height, width)[:, top : top + self.size, left : left + self.size]

    def _scale(self, picture: torch.Tensor, height: int, width: int) -> torch.Tensor:
        # On uint8 with antialiasing, torch follows Pillow, which the pretrained networks were fed by.
        return interpolate(picture[None], (height, width), mode=self.resampling, antialias=True)[0]
