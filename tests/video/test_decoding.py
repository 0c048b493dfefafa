import select
import socket
from fractions import Fraction

import numpy as np
import pytest

from cbr_fast.video import VideoError

av = pytest.importorskip("av")

from cbr_fast.video.decoding import open_video  # noqa: E402
from cbr_fast.video.pictures import Display  # noqa: E402

RAMP = np.arange(20) * 12  # two seconds, each frame brighter than the last


def first_picture(path):
    with open_video(path) as video:
        frame, _ = next(video.frames())
        return Display(video, frame).picture(frame).permute(1, 2, 0).numpy().astype(int)


def add_silence(source, path, seconds, video_delay=0):
    with av.open(source) as old, av.open(path, "w") as new:
        video = new.add_stream_from_template(old.streams.video[0])
        audio = new.add_stream("aac", rate=8000, layout="mono")
        for packet in old.demux():
            if packet.size:
                delay = round(video_delay / packet.time_base)
                packet.pts, packet.dts, packet.stream = packet.pts + delay, packet.dts + delay, video
                new.mux(packet)
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * seconds), np.float32), "fltp", "mono")
        sound.sample_rate, sound.pts = 8000, 0
        new.mux(audio.encode(sound) + audio.encode())
    return path


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        *[(suffix, "libx264") for suffix in ["mp4", "mov", "mkv", "ts", "mts", "flv"]],
        ("avi", "mpeg4"),
        ("webm", "libvpx-vp9"),
        ("mpg", "mpeg2video"),
        ("mxf", "mpeg2video"),
        ("wmv", "wmv2"),
    ],
)
def test_every_container_gives_the_same_rows(write_video, grey_levels, noise, tmp_path, suffix, codec):
    def configure(stream):
        stream.bit_rate = 8_000_000

    # With its grain kept, each frame fills an MPEG packet, and so gets a timestamp of its own.
    pictures = np.tile(noise[:20, :, :, :1] // 10 + RAMP[:, None, None, None], (1, 4, 4, 3)).astype(np.uint8)
    path = write_video(tmp_path / f"a.{suffix}", pictures, fps=25, codec=codec, configure=configure)
    assert grey_levels(path, rate=25) == pytest.approx(pictures.mean((1, 2, 3)), abs=4)


@pytest.mark.parametrize(
    ("suffix", "options"), [("mp4", {"movflags": "frag_keyframe+empty_moov"}), ("mkv", {"live": "1"})]
)
def test_a_recorders_file_needs_no_length_in_its_header(write_video, grey_levels, tmp_path, suffix, options):
    path = write_video(tmp_path / f"a.{suffix}", RAMP, **options)
    assert grey_levels(path, rate=10) == pytest.approx(RAMP, abs=4)


def test_a_recording_may_begin_between_key_frames(write_video, grey_levels, tmp_path):
    def configure(stream):
        stream.codec_context.gop_size = 10

    path = write_video(tmp_path / "a.ts", [40] * 20 + [200] * 20, configure=configure)
    path.write_bytes(path.read_bytes()[188 * 12 :])
    levels = grey_levels(path, rate=10)
    assert 30 < len(levels) < 40
    assert levels == pytest.approx([40] * (len(levels) - 20) + [200] * 20, abs=3)


def test_interlaced_video_is_read(write_video, grey_levels, tmp_path):
    def configure(stream):
        stream.codec_context.options |= {"flags": "+ildct+ilme"}

    path = write_video(tmp_path / "a.mts", RAMP, configure=configure)
    with open_video(path) as video:
        assert next(video.frames())[0].interlaced_frame
    assert grey_levels(path, rate=10) == pytest.approx(RAMP, abs=4)


def test_avi_with_b_frames_stays_in_order(write_video, grey_levels, tmp_path):
    assert grey_levels(write_video(tmp_path / "a.avi", RAMP), rate=10) == pytest.approx(RAMP, abs=4)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
@pytest.mark.parametrize("first", [0, 100])
def test_variable_frame_rate_from_any_first_timestamp(write_video, grey_levels, tmp_path, suffix, first):
    times = np.r_[np.arange(30) / 30, 1, 3, np.arange(35, 40) / 10]
    levels = [40] * 30 + [120, 180] + [240] * 5
    path = write_video(tmp_path / f"a.{suffix}", levels, times=first + times)
    assert grey_levels(path, rate=2) == pytest.approx([40, 40, 120, 120, 120, 120, 180, 240], abs=3)


def test_joined_recordings_follow_one_another(write_video, grey_levels, tmp_path):
    parts = [
        write_video(tmp_path / "part.ts", [level] * 20, times=first + np.arange(20) / 10).read_bytes()
        for level, first in [(40, 50), (120, 0), (200, 900)]
    ]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    assert grey_levels(tmp_path / "a.ts", rate=1) == pytest.approx([40, 40, 120, 120, 200, 200], abs=3)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_sound_may_start_before_the_picture_and_outlast_it(write_video, grey_levels, tmp_path, suffix):
    silent = write_video(tmp_path / "silent.mp4", [40] * 10 + [200] * 10)
    path = add_silence(silent, tmp_path / f"a.{suffix}", seconds=6, video_delay=1)
    assert grey_levels(path, rate=1) == pytest.approx([40, 40, 200], abs=3)


def test_frames_that_an_editor_trimmed_off_stay_hidden(write_video, grey_levels, tmp_path):
    path = write_video(tmp_path / "a.mp4", RAMP, times=np.arange(-5, 15) / 10)
    assert grey_levels(path, rate=10) == pytest.approx(RAMP[5:], abs=4)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_phone_footage_comes_out_upright(write_video, tmp_path, turns, mirrored):
    upright = np.kron([[20, 90], [160, 230]], np.ones((32, 16)))[..., None].repeat(3, 2).astype(np.uint8)
    stored = np.rot90(upright[:, ::-1] if mirrored else upright, -turns)
    path = write_video(
        tmp_path / "a.mp4",
        [stored] * 2,
        configure=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirrored),
    )
    assert np.abs(first_picture(path) - upright).max() < 8


def test_wide_pixels_are_stretched_before_the_turn(write_video, tmp_path):
    def configure(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)
        stream.set_display_rotation(90)

    assert first_picture(write_video(tmp_path / "a.mp4", [90], configure=configure)).shape == (96, 48, 3)


@pytest.mark.parametrize("depth", ["yuv420p", "yuv420p10le"])
@pytest.mark.parametrize("colour_range", ["MPEG", "JPEG"])
@pytest.mark.parametrize(("matrix", "tag"), [("ITU601", 6), ("ITU709", 1)])
def test_colours_follow_the_tags(write_video, tmp_path, depth, colour_range, matrix, tag):
    def configure(stream):
        stream.pix_fmt = depth
        stream.codec_context.colorspace = tag
        stream.codec_context.color_range = av.video.reformatter.ColorRange[colour_range]

    picture = np.full((48, 64, 3), (30, 220, 60), np.uint8)
    convert = {"format": depth, "dst_colorspace": matrix, "dst_color_range": colour_range}
    path = write_video(tmp_path / "a.mkv", [picture], configure=configure, convert=convert)
    assert np.abs(first_picture(path) - picture).max() <= 3


def test_hdr_white_is_bright(write_video, tmp_path):
    def configure(stream):
        stream.codec_context.color_trc = av.video.reformatter.ColorTrc.SMPTE2084
        stream.codec_context.color_primaries = av.video.reformatter.ColorPrimaries.BT2020

    reference_white = round(0.58 * 255)  # in PQ; read as ordinary video, it is a mid grey
    assert first_picture(write_video(tmp_path / "a.mp4", [reference_white], configure=configure)).min() > 200


def test_odd_names_and_tags_are_no_obstacle(write_video, grey_levels, tmp_path, monkeypatch):
    path = write_video(tmp_path / "concat:12:30 é %d.mkv", RAMP)
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"\xe9\xe8vf"))  # a tag that is not UTF-8
    monkeypatch.chdir(tmp_path)
    assert len(grey_levels(path.name, rate=10)) == 20


@pytest.mark.parametrize("kept", [0, 0.01, 0.3, 0.55, 0.8])
@pytest.mark.parametrize(
    ("suffix", "options"),
    [("mp4", {}), ("mp4", {"movflags": "faststart"}), ("mkv", {}), ("avi", {}), ("flv", {})],
)
def test_a_cut_file_is_never_a_shorter_video(
    write_video, grey_levels, noise, tmp_path, suffix, options, kept
):
    path = write_video(tmp_path / f"cut.{suffix}", noise, **options)
    whole = path.read_bytes()
    path.write_bytes(whole[: int(len(whole) * kept)])
    with pytest.raises(VideoError, match=f"cut.{suffix}"):
        grey_levels(path, rate=2)


def test_mxf_cut_between_two_frames_is_named(write_video, grey_levels, noise, tmp_path):
    path = write_video(tmp_path / "a.mxf", noise, fps=25, codec="mpeg2video")
    with av.open(path) as container:
        middle = list(container.demux())[30].pos
    path.write_bytes(path.read_bytes()[:middle])
    with pytest.raises(VideoError, match="cut short"):
        grey_levels(path, rate=2)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts"])
def test_a_hole_in_the_middle_is_named(write_video, grey_levels, noise, tmp_path, suffix):
    path = write_video(tmp_path / f"a.{suffix}", noise)
    data = bytearray(path.read_bytes())
    third = len(data) // 3
    data[third : 2 * third] = bytes(third)
    path.write_bytes(data)
    with pytest.raises(VideoError, match="damaged"):
        grey_levels(path, rate=2)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts"])
def test_random_damage_gives_rows_or_a_clear_error(write_video, grey_levels, tmp_path, suffix):
    path = write_video(tmp_path / f"a.{suffix}", RAMP)
    whole, random, refused = np.fromfile(path, np.uint8), np.random.default_rng(0), 0
    for _ in range(40):
        damaged = whole.copy()
        damaged[random.integers(0, len(whole), 30)] = random.integers(0, 256, 30)
        damaged.tofile(path)
        try:
            assert len(grey_levels(path, rate=0.1)) >= 1
        except VideoError:
            refused += 1
    assert refused


def test_an_endless_frame_is_refused(write_video, grey_levels, tmp_path):
    with pytest.raises(VideoError, match="over an hour"):
        grey_levels(write_video(tmp_path / "a.mkv", [0, 0], times=[0, 1e6]), rate=1)


def test_sound_alone_is_no_video(grey_levels, tmp_path):
    with av.open(tmp_path / "a.mp4", "w") as container:
        audio = container.add_stream("aac", rate=8000, layout="mono")
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        sound.sample_rate = 8000
        container.mux(audio.encode(sound) + audio.encode())
    with pytest.raises(VideoError, match="no video stream"):
        grey_levels(tmp_path / "a.mp4", rate=1)


@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8"])
@pytest.mark.parametrize(
    "playlist",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nhttp://127.0.0.1:{port}/a.ts\n#EXT-X-ENDLIST\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nother.ts\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile http://127.0.0.1:{port}/a.ts\n",
        "ffconcat version 1.0\nfile other.ts\n",
    ],
)
def test_a_playlist_opens_no_address_and_no_other_file(write_video, grey_levels, tmp_path, name, playlist):
    write_video(tmp_path / "other.ts", RAMP)
    with socket.create_server(("127.0.0.1", 0)) as server:
        (tmp_path / name).write_text(playlist.format(port=server.getsockname()[1]))
        with pytest.raises(VideoError, match="cannot be read as a video"):
            grey_levels(tmp_path / name, rate=1)
        assert select.select([server], [], [], 0)[0] == []
