"""Times frames of `ti.GUI` in a real window, under this Python's `taichi` and another's, in turns.

xvfb-run -s "-screen 0 1280x1280x24" python benchmarks/window.py --baseline OTHER/bin/python
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

SIDE, FRAMES = 1024, 40


def measure() -> dict[str, float]:
    """The median seconds of a frame. It runs in a process of its own."""
    import taichi as ti  # noqa: PLC0415 (whichever this Python has)

    ti.init(arch=ti.cpu)
    random = np.random.default_rng(0)
    image = ti.Vector.field(3, ti.f32, (SIDE, SIDE))
    image.from_numpy(random.random((SIDE, SIDE, 3), np.float32))
    points = random.random((100_000, 2), np.float32)
    few = points[:10_000]

    def frame_time(*steps: Callable[[Any], None], fast_gui: bool = False) -> float:
        with ti.GUI("benchmark", SIDE, fast_gui=fast_gui) as gui:
            gui.fps_limit = None
            seconds = []
            for _ in range(FRAMES):
                start = time.perf_counter()
                for step in steps:
                    step(gui)
                gui.show()
                seconds.append(time.perf_counter() - start)
        return statistics.median(seconds)

    def set_image(gui: Any) -> None:
        gui.set_image(image)

    def circles(gui: Any) -> None:
        gui.circles(points, radius=1.5)

    return {
        "image": frame_time(set_image),
        "image, fast_gui": frame_time(set_image, fast_gui=True),
        "100,000 circles": frame_time(circles),
        "image and circles": frame_time(set_image, circles),
        "10,000 lines": frame_time(lambda gui: gui.lines(few, few + 0.02)),
        "10,000 triangles": frame_time(lambda gui: gui.triangles(few, few + 0.02, few + [0.02, 0])),  # noqa: RUF005
    }


def run(python: str) -> dict[str, float]:
    printed = subprocess.check_output([python, __file__, "--measure"], text=True)
    return json.loads(printed.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", help="a Python that has the Taichi to compare with")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        print(json.dumps(measure()))
        return
    if not options.baseline:
        parser.error("--baseline is needed")
    rounds = [(run(sys.executable), run(options.baseline)) for _ in range(options.rounds)]
    print(f"{'ms a frame':20}{'ours':>8}{'baseline':>10}")
    for name in rounds[0][0]:
        ours, theirs = (1e3 * min(pair[side][name] for pair in rounds) for side in (0, 1))
        print(f"{name:20}{ours:8.1f}{theirs:10.1f}{theirs / ours:8.1f}x")


if __name__ == "__main__":
    main()
