"""Real windows, with real keys and a real mouse, on a display of the tests' own."""

import subprocess
import sys

import numpy as np
import pytest
from screen import SIZE, Seat, eventually, find, xdotool

import taichi as ti

pytestmark = [pytest.mark.usefixtures("display"), pytest.mark.only_on("cpu")]

RES = (301, 200)
PRESS, RELEASE, MOTION = ti.GUI.PRESS, ti.GUI.RELEASE, ti.GUI.MOTION


@pytest.fixture
def gui(display):
    with ti.GUI("first", RES) as gui:
        yield gui


@pytest.fixture
def seat(gui):
    return Seat("first")


def events_so_far(gui, *filters):
    """A last key marks the end, as events arrive in order."""
    xdotool("key", "F12")
    found = []

    def read():
        gui.show()
        found.extend(gui.get_events(*filters, *["F12"] * bool(filters)))

    eventually(lambda: found and found[-1].matches((RELEASE, "F12")), read)
    return found[:-2]


def shows(gui, seat, image, expected):
    def draw():
        gui.set_image(image)
        gui.show()

    return eventually(lambda: np.array_equal(seat.look(), expected), draw)


def test_the_screen_shows_each_pixel(gui, seat):
    image = np.random.default_rng(0).integers(0, 256, (*RES, 3), np.uint8)
    assert shows(gui, seat, image, image)


def test_a_full_screen_stretches_the_picture_and_the_cursor():
    with ti.GUI("full", (SIZE[0] // 4, SIZE[1] // 4), fullscreen=True) as gui:
        seat, image = Seat("full"), np.random.default_rng(0).integers(0, 256, (*gui.res, 3), "u1")
        assert shows(gui, seat, image, image.repeat(4, 0).repeat(4, 1))
        seat.point(SIZE[0] // 4, SIZE[1] // 2)
        events_so_far(gui)
        assert gui.get_cursor_pos() == (0.25, 0.5)


def test_keys_have_their_names(gui, seat):
    typed = "a 7 space Escape Return Tab BackSpace Up Down Left Right minus bracketleft F1 Prior"
    xdotool("key", *typed.split())
    names = ["a", "7", gui.SPACE, gui.ESCAPE, gui.RETURN, gui.TAB, gui.BACKSPACE, gui.UP, gui.DOWN]
    names += [gui.LEFT, gui.RIGHT, "-", "[", "F1", "Prior"]
    found = [(event.type, event.key) for event in events_so_far(gui, PRESS, RELEASE)]
    assert found == [(kind, name) for name in names for kind in (PRESS, RELEASE)]


def test_a_held_key_is_pressed_and_modifies_others(gui, seat):
    xdotool("keydown", "Shift_L", "key", "w")
    (event,) = events_so_far(gui, (PRESS, "w"))
    assert event.modifier == [gui.SHIFT]
    assert gui.is_pressed("x", gui.SHIFT) and not gui.is_pressed("w", gui.CTRL)
    xdotool("keyup", "Shift_L")
    events_so_far(gui)
    assert not gui.is_pressed(gui.SHIFT)


def test_the_mouse_clicks_turns_and_drags(gui, seat):
    seat.point(30, 150, "click", 1, "click", 2, "click", 3, "click", 4, "click", 5)
    found = events_so_far(gui, PRESS, gui.WHEEL)
    assert [(event.key, event.delta) for event in found] == [
        *((button, (0, 0)) for button in (gui.LMB, gui.MMB, gui.RMB)),
        *((gui.WHEEL, (0, turn)) for turn in (120, -120)),
    ]
    assert {event.pos for event in found} == {gui.get_cursor_pos()} == {(30 / 301, 0.75)}

    xdotool("mousedown", 1)
    seat.point(500, -100)
    assert events_so_far(gui, MOTION)[-1].pos == (300 / 301, 0)
    assert gui.is_pressed(gui.LMB)
    xdotool("mouseup", 1)


def test_a_click_within_one_frame_is_seen(gui, seat):
    seat.point(10, 10, "click", 1)
    eventually(lambda: gui.get_event(PRESS), gui.show)
    assert gui.event.key == gui.LMB and gui.is_pressed(gui.LMB)
    assert gui.get_key_event().matches((RELEASE, gui.LMB))


def test_widgets_follow_the_mouse(gui, seat):
    smooth, stepped = gui.slider("smooth", 0, 1), gui.slider("stepped", 10, 50, step=4)
    label, button = gui.label("label"), gui.button("go")
    seat.point(111 + 45, 180, "click", 1)
    seat.point(111 + 100, 140, "click", 1)
    seat.point(200, 80, "click", 3, "click", 1, "mousedown", 1)
    seat.point(10, 10, "mouseup", 1)
    assert len(events_so_far(gui, button)) == 1
    assert (smooth.value, stepped.value) == (0.25, 34)

    seat.point(150, 180, "mousedown", 1)
    seat.point(400, 10, "mouseup", 1)
    events_so_far(gui)
    assert (smooth.value, stepped.value) == (1, 34)

    eventually(lambda: seat.look()[291, 174].tolist() == [0x44] * 3, gui.show)  # The knob.
    before, label.value = seat.look(), 88
    eventually(lambda: (seat.look() != before).any(), gui.show)
    assert set(np.nonzero(seat.look() != before)[1]) <= set(range(100, 120))


def test_the_close_button_ends_any_loop(gui, seat):
    seat.close()
    eventually(lambda: not gui.running, gui.show)
    assert gui.get_event(gui.EXIT)
    with pytest.raises(ti.TaichiRuntimeError, match="has been closed"):
        eventually(lambda: False, gui.show)


def test_each_window_has_its_own_events_and_goes_when_closed(gui, seat):
    with ti.GUI("second", 50) as second:
        Seat("second")
        xdotool("key", "b")
        assert [event.key for event in events_so_far(second, PRESS)] == ["b"]
    assert eventually(lambda: not find("second"))
    Seat("first")
    assert events_so_far(gui, PRESS) == []
    assert eventually(lambda: find("first .* FPS"), gui.show)


def test_imshow_stays_until_escape():
    source = "import numpy, taichi; taichi.tools.imshow(numpy.ones((60, 40)), 'white')"
    with subprocess.Popen([sys.executable, "-c", source]) as program:
        try:
            seat = Seat("white")
            eventually(lambda: (seat.look() == 255).all())
            xdotool("key", "Escape")
            assert program.wait(60) == 0
        finally:
            program.kill()
