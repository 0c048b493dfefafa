"""Raw video to features. Importing this needs neither PyAV nor transformers; using it needs the extra."""

from cbr_fast.video.encoders import Encoder, load_encoder
from cbr_fast.video.features import encode_video
from cbr_fast.video.files import VideoError, find_videos, is_video

__all__ = ["Encoder", "VideoError", "encode_video", "find_videos", "is_video", "load_encoder"]
