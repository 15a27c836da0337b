"""`ti video`, `ti gif`, and the commands that edit a video."""

import re
from pathlib import Path
from typing import Any

from taichi.cli.command import Options, add_command
from taichi.tools import video


def _by_number(path: Path) -> list[Any]:
    """Puts 9.png before 10.png."""
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"(\d+)", path.name))]


def join(options: Options) -> None:
    """Join image files into a video: by default, the PNG files here."""
    frames = options.inputs or sorted(Path().glob("*.png"), key=_by_number)
    video.make_video(frames, 0, 0, options.framerate, options.crf, options.output)
    print(f"Wrote {options.output}, of {len(frames)} frames.")


def _convert(convert: Any, source: Path, ending: str, *settings: float) -> None:
    target = source.with_name(source.stem + ending)
    if target == source:
        raise ValueError(f"{source} would be overwritten.")
    convert(source, target, *settings)
    print(f"Wrote {target}.")


def gif(options: Options) -> None:
    """Make a GIF of a video."""
    _convert(video.mp4_to_gif, options.input, ".gif", options.framerate)


def video_speed(options: Options) -> None:
    """Make a faster or slower copy of a video."""
    _convert(video.accelerate_video, options.input, "-sped.mp4", options.speed)


def video_scale(options: Options) -> None:
    """Make a larger or smaller copy of a video."""
    ratios = options.ratio_width, options.ratio_height or options.ratio_width
    _convert(video.scale_video, options.input, "-scaled.mp4", *ratios)


def video_crop(options: Options) -> None:
    """Copy a rectangle of a video. Its bounds run from 0 to 1, from the lower left."""
    bounds = options.x1, options.x2, options.y1, options.y2
    _convert(video.crop_video, options.input, "-cropped.mp4", *bounds)


def add_commands(commands: Any) -> None:
    joining = add_command(commands, "video", join)
    joining.add_argument("inputs", nargs="*", type=Path)
    joining.add_argument("-o", "--output", default="video.mp4")
    joining.add_argument("-c", "--crf", type=int, default=20, help="from 1, the best, to 51")

    converting, speeding, scaling, cropping = editors = [
        add_command(commands, action.__name__, action)
        for action in (gif, video_speed, video_scale, video_crop)
    ]
    for parser in editors:
        parser.add_argument("-i", "--input", type=Path, required=True)
    for parser in (joining, converting):
        parser.add_argument("-f", "--framerate", type=float, default=24)
    speeding.add_argument("-s", "--speed", type=float, required=True)
    scaling.add_argument("-w", "--ratio-width", type=float, required=True)
    scaling.add_argument("--ratio-height", type=float)
    for bound in ("--x1", "--x2", "--y1", "--y2"):
        cropping.add_argument(bound, type=float, required=True)
