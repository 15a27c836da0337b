"""Videos and GIFs, which the `ffmpeg` program encodes."""

import itertools
import os
from collections.abc import Iterable, Sequence
from typing import Any

from taichi.lang.exception import TaichiRuntimeError
from taichi.tools.arrays import as_array
from taichi.tools.image import imwrite

_Name = str | os.PathLike[str]

# H.264 in its usual colour format needs even sizes.
_EVEN = "crop=trunc(iw/2)*2:trunc(ih/2)*2:0:0"
_PALETTE = "split[frames][sample];[sample]palettegen[palette];[frames][palette]paletteuse"
_FASTEST_GIF = 100  # It counts time in hundredths of a second.


def _plain(name: _Name) -> str:
    """A name that ffmpeg takes for neither an option nor a protocol."""
    return "file:" + os.fspath(name)


def _is_gif(name: _Name) -> bool:
    return os.fspath(name).lower().endswith(".gif")


def _ffmpeg(
    source: _Name | Sequence[_Name], target: _Name, rate: float = 0, **options: Any
) -> None:
    """`source` is a file, a pattern or a list of frames. A failure leaves `target` as it was."""
    import shutil  # noqa: PLC0415 (slow to import)
    import subprocess  # noqa: PLC0415
    import tempfile  # noqa: PLC0415

    if not shutil.which("ffmpeg"):
        raise TaichiRuntimeError("Making a video needs the program `ffmpeg`, which is not on PATH.")
    folder, name = os.path.split(os.path.abspath(target))
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"{target} cannot be written: there is no folder {folder}.")
    with tempfile.TemporaryDirectory() as links, tempfile.TemporaryDirectory(dir=folder) as drafts:
        if not isinstance(source, str | os.PathLike):
            source = _link_in_order(source, links)
        draft = os.path.join(drafts, name)
        command = ["ffmpeg", "-nostdin", "-loglevel", "error", "-xerror"]
        command += ["-framerate", str(rate)] if rate else []
        # Or a frame of another size would discard those that wait for the palette.
        command += ["-reinit_filter", "0"] if _is_gif(name) else []
        command += ["-i", _plain(source)]
        command += [word for key, value in options.items() for word in (f"-{key}", str(value))]
        done = subprocess.run([*command, _plain(draft)], capture_output=True)
        if done.returncode:
            complaint = done.stderr.decode(errors="replace").strip()
            raise TaichiRuntimeError(f"ffmpeg could not make {target}:\n{complaint}")
        os.replace(draft, target)


def _link_in_order(frames: Sequence[_Name], folder: str) -> str:
    """Gives the frames numbered names in `folder`, and returns the pattern of those."""
    suffixes = {os.path.splitext(frame)[1].lower() for frame in frames}
    if len(suffixes) != 1:
        problem = f"these are {sorted(suffixes)}" if suffixes else "there are none"
        raise ValueError(f"A video is made of frames of one format, but {problem}.")
    (suffix,) = suffixes
    for number, frame in enumerate(frames):
        os.symlink(os.path.realpath(frame, strict=True), os.path.join(folder, f"{number}{suffix}"))
    return os.path.join(folder.replace("%", "%%"), f"%d{suffix}")


def _positive(name: str, number: float) -> float:
    if not number > 0:
        raise ValueError(f"The {name} must be more than 0, not {number}.")
    return number


def _gif_filters(rate: float) -> str:
    return f"fps={min(_positive('frame rate', rate), _FASTEST_GIF):f},{_PALETTE}"


def make_video(
    input_files: str | Sequence[_Name],
    width: int = 0,
    height: int = 0,
    frame_rate: float = 24,
    crf: int = 20,
    output_path: _Name = "video.mp4",
) -> None:
    """Joins image files, listed or named as "%04d.png". A lower `crf` gives a finer picture."""
    if not 1 <= crf <= 51:
        raise ValueError(f"`crf` runs from 1, the best, to 51, and cannot be {crf}.")
    size = f"{int(width)}:{int(height)}" if width and height else "iw:ih"
    options = {} if _is_gif(output_path) else {"crf": crf, "pix_fmt": "yuv420p"}
    filters = f"scale={size},{_gif_filters(frame_rate) if _is_gif(output_path) else _EVEN}"
    _ffmpeg(input_files, output_path, _positive("frame rate", frame_rate), vf=filters, **options)


def mp4_to_gif(input_fn: _Name, output_fn: _Name, framerate: float) -> None:
    _ffmpeg(input_fn, output_fn, vf=_gif_filters(framerate))


def scale_video(input_fn: _Name, output_fn: _Name, ratiow: float, ratioh: float) -> None:
    across, up = _positive("ratio", ratiow), _positive("ratio", ratioh)
    _ffmpeg(input_fn, output_fn, vf=f"scale=iw*{across:f}:ih*{up:f},{_EVEN}")


def crop_video(
    input_fn: _Name, output_fn: _Name, x_begin: float, x_end: float, y_begin: float, y_end: float
) -> None:
    """The bounds run from 0 to 1, from the lower left corner."""
    if not (0 <= x_begin < x_end <= 1 and 0 <= y_begin < y_end <= 1):
        raise ValueError("Each bound runs from 0 to 1, and a beginning is less than its end.")
    size = f"iw*{x_end - x_begin:f}:ih*{y_end - y_begin:f}"
    _ffmpeg(input_fn, output_fn, vf=f"crop={size}:iw*{x_begin:f}:ih*{1 - y_end:f},{_EVEN}")


def accelerate_video(input_fn: _Name, output_fn: _Name, speed: float) -> None:
    _ffmpeg(input_fn, output_fn, vf=f"setpts=PTS/{_positive('speed', speed):f}")


class VideoManager:
    """Saves frames in `output_dir/frames`, and joins them into an MP4 and a GIF in `output_dir`.

    With `automatic_build` it does so whenever the number of frames has doubled. Each frame goes
    through `post_processor.process(array)` first.
    """

    def __init__(
        self,
        output_dir: _Name,
        video_filename: str | None = None,
        width: int | None = None,
        height: int | None = None,
        post_processor: Any = None,
        framerate: float = 24,
        automatic_build: bool = True,
    ) -> None:
        if (width is None) != (height is None):
            raise ValueError("Give both `width` and `height`, or neither.")
        self.directory, self.video_filename = os.fspath(output_dir), video_filename
        self.width, self.height = width, height
        self.framerate = _positive("frame rate", framerate)
        self.post_processor, self.automatic_build = post_processor, automatic_build
        self.frame_directory = os.path.join(output_dir, "frames")
        self.frame_counter = 0
        self._written: set[str] = set()
        os.makedirs(self.frame_directory, exist_ok=True)

    def _frame(self, number: int) -> str:
        return os.path.join(self.frame_directory, f"{number:06d}.png")

    def get_frame_directory(self) -> str:
        """The folder that holds the frames."""
        return self.frame_directory

    def get_output_filename(self, suffix: str) -> str:
        """The path of the video with a suffix such as ".mp4"."""
        stem, _ = os.path.splitext(self.video_filename or "video")
        return os.path.join(self.directory, stem + suffix)

    def write_frame(self, img: Any) -> None:
        """Saves an image as the next frame."""
        if self.post_processor:
            img = self.post_processor.process(as_array(img).copy())
        pixels = as_array(img)
        frame = self._frame(self.frame_counter)
        imwrite(pixels, frame)
        self._written.add(frame)
        self.frame_counter += 1
        if self.width is None:
            self.width, self.height = pixels.shape[:2]
        if self.automatic_build and self.frame_counter >= 4 and self.frame_counter.bit_count() == 1:
            self.make_video()

    def write_frames(self, images: Iterable[Any]) -> None:
        """Saves each image as the next frame."""
        for image in images:
            self.write_frame(image)

    def clean_frames(self) -> None:
        """Deletes the frames that this manager has written, and starts afresh."""
        while self._written:
            os.remove(self._written.pop())
        self.frame_counter = 0

    def make_video(self, mp4: bool = True, gif: bool = True) -> None:
        """Encodes the frames so far. If it has written none, it takes those in the folder."""
        frames = [
            frame
            for frame in map(self._frame, range(self.frame_counter))
            if frame in self._written or os.path.exists(frame)
        ] or list(itertools.takewhile(os.path.exists, map(self._frame, itertools.count())))
        for suffix in [".mp4"] * bool(mp4) + [".gif"] * bool(gif):
            target = self.get_output_filename(suffix)
            make_video(frames, self.width or 0, self.height or 0, self.framerate, 1, target)
