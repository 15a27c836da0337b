"""The `ti` command, and the examples that it runs."""

import os
import runpy
import signal
import subprocess
import sys

import numpy as np
import pytest
from screen import Seat, eventually, xdotool
from taichi.cli import diagnose, main
from taichi.cli.contact_sheet import TILE
from test_tools import COLORS, decode, flat

import taichi as ti
from taichi import examples

pytestmark = pytest.mark.only_on("cpu")

COMMAND = [sys.executable, "-m", "taichi"]


@pytest.fixture(autouse=True)
def without_files_or_display(monkeypatch, in_empty_folder):
    monkeypatch.delenv("DISPLAY", raising=False)


def command(*words, typed=b"", **environment):
    return subprocess.run(
        [*COMMAND, *words],
        input=typed,
        capture_output=True,
        env=os.environ | environment,
        timeout=300,
    )


def test_diagnose_runs_a_kernel_in_any_locale_whatever_ti_arch_says():
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = command("diagnose", TI_ARCH="metal", TI_OFFLINE_CACHE_FILE_PATH="缓存", **ascii_only)
    facts = dict(line.partition(": ")[::2] for line in done.stdout.decode("ascii").splitlines())
    assert (done.returncode, done.stderr) == (0, b"")
    assert facts["cpu"].startswith("True (") and facts["cpu"].endswith("a small kernel ran)")
    assert "sse4_2" in facts["features"] and facts["cache"].startswith("0 kernels")
    assert {"vulkan", "cuda", "TI_ARCH=metal"} <= facts.keys()


def test_diagnose_gives_the_reason_of_a_failed_start():
    assert (
        b"cpu: False (TI_DEBUG=maybe cannot be read" in command("diagnose", TI_DEBUG="maybe").stdout
    )


def test_diagnose_survives_drivers_that_babble_crash_and_hang(monkeypatch, tmp_path, capsys):
    (tmp_path / "probe.py").write_text(
        "import os, sys, time\n"
        "os.write(1, b'\\xff\\xfe\\nfine')\n"
        "if sys.argv[1] == 'vulkan': os.kill(os.getpid(), 9)\n"
        "if sys.argv[1] == 'cuda': time.sleep(600)\n"
    )
    monkeypatch.setattr(diagnose, "_PROBE", tmp_path / "probe.py")
    assert diagnose._try_back_end("cpu", 60) == (True, "fine")
    assert diagnose._try_back_end("vulkan", 60) == (False, "crashed: Killed.")
    main(["diagnose", "--timeout", "0.1"])
    assert "cuda: False (no answer in 0.1 seconds)" in capsys.readouterr().out


def test_a_program_gets_its_arguments_and_gives_its_status(tmp_path):
    (tmp_path / "my program.py").write_text(
        "import sys, taichi as ti\nti.init()\nprint(__name__, sys.argv[1:], ti.cfg.debug)\nexit(7)"
    )
    for words, debug in [(["run"], False), ([], False), (["debug"], True)]:
        done = command(*words, "my program.py", "-h", "a b")
        assert (done.returncode, done.stdout.decode()) == (7, f"__main__ ['-h', 'a b'] {debug}\n")


def test_the_prompt_has_ti():
    assert b"(1, 7, 4)" in command("repl", typed=b"ti.__version__\n").stdout


def test_cleaning_the_cache_leaves_other_files(tmp_path, capsys):
    @ti.kernel
    def seven() -> int:
        return 7

    seven()
    (tmp_path / "cache/my.kernel").touch()
    main(["cache"])
    main(["cache", "clean", "-p", str(tmp_path / "cache")])
    shown, deleted = capsys.readouterr().out.splitlines()
    assert shown.startswith("1 kernel") and deleted == f"Deleted {shown}"
    assert os.listdir(tmp_path / "cache") == ["my.kernel"]


def test_videos_are_joined_and_edited():
    for number, color in enumerate(COLORS, 8):
        frame = flat(color).copy()
        frame[16:, :8] = 255
        ti.tools.imwrite(frame, f"{number}.png")
    for line in [
        "video -c 1",
        "gif -i video.mp4",
        "video_speed -i video.mp4 -s 0.5",
        "video_scale -i video.mp4 -w 2",
        "video_crop -i video.mp4 --x1 0.5 --x2 1 --y1 0 --y2 0.5",
    ]:
        main(line.split())
    for frames in (decode("video.mp4"), decode("video.gif"), decode("video-scaled.mp4", 64, 32)):
        np.testing.assert_allclose(frames[:, 2, 2], COLORS, atol=30)
    assert len(decode("video-sped.mp4")) in (9, 10)
    assert decode("video-cropped.mp4", 16, 8).min() > 225


def test_examples_are_listed_printed_and_saved(tmp_path, capsys):
    main(["example"])
    assert len(capsys.readouterr().out.splitlines()) == len(examples.names()) + 2
    main(["example", "smoke.py", "-p"])
    source = capsys.readouterr().out
    main(["example", "smoke", "-s"])
    assert (tmp_path / "smoke.py").read_text() == source == examples.path("smoke").read_text()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("example smok", "The nearest is `smoke`"),
        ("example smoke -s", "File exists"),
        ("video", "there are none"),
        ("gif -i missing.mp4", "No such file"),
        ("gif -i same.gif", "would be overwritten"),
    ],
)
def test_a_mistake_gets_a_message_and_loses_nothing(line, words, tmp_path):
    (tmp_path / "smoke.py").write_text("mine")
    with pytest.raises(SystemExit, match=words):
        main(line.split())
    assert (tmp_path / "smoke.py").read_text() == "mine"


@pytest.mark.parametrize("name", examples.names())
def test_an_example_draws_a_picture(name, monkeypatch):
    for setting, value in {
        "GUI_SHOW": 0,
        "GUI_FRAMES": 4,
        "GUI_PICTURE": "a.png",
        "DEBUG": 1,
    }.items():
        monkeypatch.setenv(f"TI_{setting}", str(value))
    monkeypatch.setattr("sys.argv", [name])
    runpy.run_path(str(examples.path(name)), run_name="__main__")
    assert len(np.unique(ti.rgb_to_hex(ti.tools.imread("a.png").T / 255))) > 8
    assert ti.tools.imread(examples.thumbnail(name)).shape == (TILE, TILE, 3)


def test_a_click_in_the_gallery_runs_the_example(display):
    with subprocess.Popen([*COMMAND, "gallery"], start_new_session=True) as gallery:
        try:
            seat = Seat("Gallery")
            first = np.s_[20 : TILE - 10, -TILE + 10 : -20]
            thumbnail = ti.tools.imread(examples.thumbnail("minimal"))[10:-20, 20:-10]
            eventually(lambda: np.array_equal(seat.look()[first], thumbnail))
            seat.point(100, seat.height - 100, "click", 1)
            Seat("minimal").close()
            Seat("Gallery")
            xdotool("key", "Escape")
            assert gallery.wait(60) == 0
        finally:
            if gallery.poll() is None:
                os.killpg(gallery.pid, signal.SIGKILL)
