"""`ti.ui` in real windows, with real keys and a real mouse."""

import numpy as np
import pytest
from screen import Seat, eventually, find, xdotool

import taichi as ti

pytestmark = pytest.mark.usefixtures("display", "validated")

RES = (301, 200)


@pytest.fixture
def window(request, display, validated):
    ti.init(getattr(request, "param", ti.cpu), enable_fallback=False)
    window = ti.ui.Window("vulkan", RES, vsync=True, pos=(30, 40))
    yield window
    window.destroy()


@pytest.fixture
def seat(window):
    eventually(lambda: Seat("vulkan").left == 30)
    return Seat("vulkan")


def settle(window, draw=lambda: None):
    """Draws frames until all events so far have come, and gives them. A last key marks the end."""
    xdotool("key", "F12")
    found = []

    def step():
        draw()
        window.show()
        found.extend(window.get_events())

    eventually(lambda: found[-1:] == [("F12", ti.ui.RELEASE)], step)
    for _ in range(3):
        step()
    return found[:-2]


def shows_noise(window, seat):
    pixels = np.random.default_rng(1).integers(0, 256, (seat.width, seat.height, 3), np.uint8)
    image = ti.Vector.field(3, ti.u8, pixels.shape[:2])
    image.from_numpy(pixels)

    def step():
        window.get_canvas().set_image(image)
        window.show()

    return eventually(lambda: np.array_equal(seat.look(), pixels), step)


@pytest.mark.parametrize("window", [ti.cpu, ti.vulkan], ids=["cpu", "vulkan"], indirect=True)
def test_the_screen_has_each_pixel_at_any_size(window, seat):
    assert window._output.has_swapchain
    assert shows_noise(window, seat)
    xdotool("windowsize", "--sync", seat.window, 180, 333)
    assert shows_noise(window, Seat("vulkan"))
    assert window.get_window_shape() == (180, 333)


def test_a_device_that_cannot_present_still_shows(window, seat):
    window._output.has_swapchain = False
    assert shows_noise(window, seat)


def test_keys_buttons_and_the_cursor(window, seat):
    seat.point(30, 150, "mousedown", 3, "keydown", "Shift_L", "key", "a", "key", "space")
    events = settle(window)
    assert [event.key for event in events if event.tag == ti.ui.PRESS] == ["RMB", "Shift", "a", " "]
    assert window.is_pressed("x", ti.ui.SHIFT)
    assert not window.is_pressed("a")
    assert window.get_cursor_pos() == pytest.approx((30 / 301, 150 / 200))
    xdotool("keyup", "Shift_L", "mouseup", 3, "key", "Escape")
    eventually(lambda: window.get_event(ti.ui.PRESS))
    assert window.event.key == ti.ui.ESCAPE
    assert [event.key for event in window.get_events(ti.ui.RELEASE)][:2] == ["Shift", "RMB"]
    seat.close()
    eventually(lambda: not window.running, window.show)
    window.destroy()
    eventually(lambda: not find("vulkan"))


def test_the_cursor_never_lags_a_frame(window, seat):
    for x in range(10, 200, 10):
        window.show()
        seat.point(x, 50, "getmouselocation")  # The server has moved it once it answers.
        window.get_events()
        assert window.get_cursor_pos()[0] == pytest.approx(x / RES[0])


def test_widgets_follow_the_mouse_and_the_keys(window, seat):
    gui, state = window.get_gui(), {"clicks": 0, "on": False, "x": 0.0, "n": 0}

    def draw():
        with gui.sub_window("panel", 0, 0, 1, 0.75):
            state["clicks"] += gui.button("button")
            state["on"] = gui.checkbox("on", state["on"])
            state["x"] = gui.slider_float("x", state["x"], 0, 10)
            state["n"] = gui.slider_int("n", state["n"], 0, 100)
            gui.text("MMMM", (1, 0, 0))

    def click(x, row):
        seat.point(x, 200 - 36 - 23 * row)
        settle(window, draw)
        xdotool("click", 1)
        settle(window, draw)

    for x, row in ((20, 0), (15, 1), (105, 2)):
        click(x, row)
    xdotool("keydown", "Control_L")
    click(50, 3)
    for words in (("keyup", "Control_L"), ("type", "42"), ("key", "Return")):
        xdotool(*words)
        settle(window, draw)
    assert state == {"clicks": 1, "on": True, "x": pytest.approx(5, abs=0.2), "n": 42}
    picture = seat.look()
    assert (picture[:40, 60:85] == (255, 0, 0)).all(-1).sum() > 40
    assert not picture[:, :50].any()


def test_the_camera_walks_and_turns(window, seat):
    camera = ti.ui.Camera()

    def track():
        camera.track_user_inputs(window, hold_key=ti.ui.RMB)

    xdotool("keydown", "w")
    seat.point(50, 100)
    settle(window, track)
    xdotool("keyup", "w", "mousedown", 3)
    settle(window, track)
    assert camera.curr_position.z > 0 == camera.curr_position.x
    seat.point(200, 100)
    settle(window, track)
    xdotool("mouseup", 3)
    turn = 2 * 150 / 301
    front = camera.curr_lookat - camera.curr_position
    assert list(front) == pytest.approx([-np.sin(turn), 0, np.cos(turn)], abs=1e-5)


def test_a_program_may_end_with_its_windows_open(run_python, tmp_path, arch):
    source = """
        import taichi as ti
        ti.init()
        windows = [ti.ui.Window("open", (40, 30)) for _ in range(2)]
        while windows[0].running:
            for window in windows:
                window.get_canvas().set_background_color((0, 1, 0))
                window.get_gui().text("two contexts")
                window.show()
    """
    assert not run_python(source, TI_ARCH=arch, TI_GUI_FRAMES="3", TI_GUI_PICTURE="last.png")
    assert ti.tools.imread(tmp_path / "last.png")[0, -1].tolist() == [0, 255, 0]
