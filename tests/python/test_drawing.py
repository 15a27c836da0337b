"""What `ti.GUI` draws, with no display."""

import sys
import types

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import taichi as ti

RES = (40, 24)
PIXELS = np.stack(np.indices(RES), -1)

points = st.tuples(*[st.floats(-0.5, 1.5, width=32)] * 2)
radii = st.floats(0, 12, width=32)
wild = st.sampled_from([np.nan, np.inf, -np.inf, 1e30, -1e30, 1e300, 0.0, 0.5, 1.0, 1e-30])


@pytest.fixture(autouse=True)
def no_display(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)


def blank(res=RES, **options):
    return ti.GUI(res=res, show_gui=False, **options)


def drawn(method, *args, res=RES, **options):
    """The red of a picture with one thing on it."""
    gui = blank(res)
    getattr(gui, method)(*args, **options)
    return gui.get_image()[..., 0]


@given(points, radii)
def test_a_circle_fades_over_its_last_pixel(centre, radius):
    distance = np.linalg.norm(PIXELS - np.multiply(centre, RES), axis=-1)
    one = drawn("circle", centre, radius=radius)
    np.testing.assert_allclose(one, np.clip(radius - distance, 0, 1), atol=1e-4)
    np.testing.assert_array_equal(drawn("circles", np.array([centre]), radius), one)


@given(points, points, radii)
def test_a_line_covers_what_is_near_it(begin, end, radius):
    offset, along = PIXELS + 0.5 - np.multiply(begin, RES), np.subtract(end, begin) * RES
    nearest = np.clip(offset @ along / (along @ along or 1), 0, 1)[..., None] * along
    one = drawn("line", begin, end, radius)
    expected = np.clip(radius - np.linalg.norm(offset - nearest, axis=-1), 0, 1)
    np.testing.assert_allclose(one, expected, atol=1e-4)
    np.testing.assert_array_equal(drawn("lines", [begin], [end], [radius]), one)


@given(points, points, points)
def test_a_triangle_covers_the_centres_inside_it(a, b, c):
    corners = np.array([a, b, c]) * RES - (PIXELS + 0.5)[:, :, None]
    following = np.roll(corners, 1, 2)
    sides = corners[..., 0] * following[..., 1] - corners[..., 1] * following[..., 0]
    one, is_clear = drawn("triangle", a, b, c), abs(sides).min(-1) > 1e-6
    np.testing.assert_array_equal(one[is_clear], abs(np.sign(sides).sum(-1))[is_clear] == 3)
    np.testing.assert_array_equal(drawn("triangles", [a], [b], [c]), one)


@given(st.integers(0, 80), st.integers(0, 48))
def test_a_fan_of_triangles_covers_each_pixel_once(x, y):
    hub, rim = (x / 80, y / 48), [(0, 0), (1, 0), (1, 1), (0, 1)]
    assert (sum(drawn("triangle", hub, rim[k - 1], rim[k]) for k in range(4)) == 1).all()


@given(st.lists(wild, min_size=7, max_size=7))
def test_no_coordinate_harms_the_picture(numbers):
    gui, a, b, c, radius = blank(), numbers[0:2], numbers[2:4], numbers[4:6], numbers[6]
    gui.circle(a, radius=radius)
    gui.circles([a, b, c] * 3)
    gui.line(a, b, radius)
    gui.triangle(a, b, c)
    gui.text("far", a)
    assert (abs(gui.get_image() - 0.5) <= 0.5 + 1e-6).all()


def test_later_shapes_cover_earlier_ones_in_their_own_colours():
    gui = blank(background_color=0x000080)
    centres = ti.Vector.field(2, float, 3)
    centres.from_numpy(np.array([(0.25, 0.5), (0.25, 0.5), (0.75, 0.5)]))
    gui.circles(
        centres, np.array([8, 3, 3]), palette=[0xFF0000, 0x00FF00], palette_indices=[0, 1, 0]
    )
    gui.circles(np.empty((0, 2)))
    found = ti.rgb_to_hex(gui.get_image()[[10, 15, 20, 30], 12].T)
    assert found.tolist() == [0x00FF00, 0xFF0000, 0x000080, 0xFF0000]


def test_a_rectangle_is_an_outline():
    red = drawn("rect", (0.25, 0.75), (0.75, 0.25), radius=2)
    assert red[[10, 30, 20, 20, 20, 2], [12, 12, 6, 18, 12, 2]].tolist() == [1, 1, 1, 1, 0, 0]


def test_an_arrow_has_two_barbs():
    expected = blank()
    for tail in [(0.25, 0.5), (0.75, 0.75), (0.75, 0.25)]:
        expected.line(tail, (0.75, 0.5))
    found = drawn("arrow", (0.25, 0.5), ti.Vector([0.5, 0]), tip_scale=0.5, angle=90)
    np.testing.assert_allclose(found, expected.get_image()[..., 0], atol=1e-5)


def test_grids_of_points_and_arrows_follow_the_axes_of_fields():
    sizes, vectors = np.zeros((4, 2)), np.zeros((4, 2, 2))
    sizes[3, 0], vectors[3, 0] = 4, (0, 0.4)
    expected = drawn("circle", (7 / 8, 1 / 4), radius=4)
    np.testing.assert_array_equal(drawn("point_field", sizes), expected)
    colors = np.where(sizes, 0xFFFFFF, 0)
    expected = drawn("arrow", (7 / 8, 1 / 4), (0, 0.4))
    assert (
        abs(drawn("arrow_field", vectors, radius=sizes / 4, color=colors) - expected).max() < 1e-5
    )

    field = ti.Vector.field(2, float, (49, 49))
    field[14, 21] = 0, 30
    red = drawn("vector_field", field, 7, res=490)
    assert red[140, 215:255].min() >= 0.5
    assert not red[140, 162:205].any()


def test_a_contour_is_stretched_and_normalised():
    gui, field = blank(), ti.field(ti.i32, (2, 2))
    field.from_numpy(np.array([[-3, -3], [5, 5]]))
    gui.contour(field, normalize=True)
    image = gui.get_image()[..., :3]
    assert ti.rgb_to_hex(image[[0, -1], 5].T).tolist() == [0x0D0887, 0xF0F921]
    assert (image == image[:, :1]).all()
    assert (np.diff(image[:30, 0, 0]) > 0).all()


def test_text_hangs_from_its_position_and_grows_with_its_size():
    def extent(content, size):
        inked = np.argwhere(drawn("text", content, (0.25, 0.75), size, res=200) > 0.5)
        return inked.min(0), inked.max(0)

    (left, bottom), (right, top) = extent("Hey", 30)
    assert 50 <= left < 57 and 120 <= bottom < 125 and 140 < top < 150
    assert 1.8 < (extent("Hey", 60)[1][0] - 50) / (right - 50) < 2.2
    assert extent("Hey\nπ", 30)[0][1] < bottom - 15
    assert not drawn("text", "", (0.5, 0.5)).any()


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", [ti.u8, ti.u16, ti.f16, ti.f32, ti.f64])
def test_an_image_of_any_type_and_layout(channels, dtype):
    most = {ti.u8: 255, ti.u16: 65535}.get(dtype, 1)
    values = (np.random.default_rng(0).random((*RES, channels)) * most).astype(dtype.numpy)
    expected = np.zeros((*RES, 4))
    expected[..., : 3 if channels == 1 else channels], expected[..., 3] = values / most, 1
    blocked = ti.Vector.field(channels, dtype)
    ti.root.dense(ti.ij, (10, 6)).dense(ti.ij, 4).place(blocked)
    sources = [
        blocked,
        ti.Vector.field(channels, dtype, RES, offset=(-5, 5), order="ji", layout=ti.Layout.SOA),
        ti.field(dtype, values.shape),
        ti.Vector.ndarray(channels, dtype, RES),
    ]
    for source in sources:
        source.from_numpy(values)
    for source in [*sources, values[::-1].copy()[::-1]]:
        gui = blank()
        gui.set_image(source)
        np.testing.assert_allclose(gui.get_image(), expected, atol=1e-3)


def test_a_saved_frame_has_each_level_and_the_next_is_clear(tmp_path):
    gui = blank((256, 19), background_color=0x102030)
    levels = np.indices((256, 19, 3)).sum(0).astype(np.uint8)
    extremes = np.resize([np.nan, -np.inf, -1, 2, 1e20, np.inf], levels.shape)
    for image, expected in [
        (levels, levels),
        (levels / 255, levels),
        (extremes, (extremes > 0) * 255),
    ]:
        gui.set_image(image)
        gui.show(tmp_path / "frame.png")
        np.testing.assert_array_equal(ti.tools.imread(tmp_path / "frame.png"), expected)
    assert gui.frame == 3
    assert (ti.rgb_to_hex(gui.get_image().T) == 0x102030).all()


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda gui: gui.set_image(np.zeros(RES[::-1])), r"\(40, 24\).*\(24, 40\)"),
        (lambda gui: gui.set_image(np.zeros(RES, np.int32)), "not int32"),
        (lambda gui: gui.circles(np.zeros((4, 3))), r"`pos`.*\(4, 3\)"),
        (lambda gui: gui.circles(np.zeros((4, 2)), np.ones(3)), "`radius`.*4 shapes"),
        (lambda gui: gui.circles([(0, 0)], palette=[1], palette_indices=[-1]), "index -1"),
        (lambda gui: gui.circle((0, 0), (1, 0, 0)), "rgb_to_hex"),
        (lambda gui: gui.lines(np.zeros((4, 2)), np.zeros((3, 2))), "`end` has 3"),
        (lambda gui: gui.contour(np.zeros(4)), "2D grid"),
        (lambda gui: setattr(gui, "fps_limit", 0), "None for no limit"),
        (lambda _: blank((0, 5)), "`res`"),
    ],
)
def test_misuse_is_refused(misuse, words):
    with pytest.raises(ValueError, match=words):
        misuse(blank())


def test_the_environment_ends_a_program_and_keeps_its_last_frame(monkeypatch, tmp_path):
    monkeypatch.setenv("TI_GUI_SHOW", "0")
    monkeypatch.setenv("TI_GUI_FRAMES", "3")
    monkeypatch.setenv("TI_GUI_PICTURE", str(tmp_path / "last.png"))
    gui = ti.GUI(res=4)
    while not gui.get_event(ti.GUI.EXIT):
        gui.clear(gui.frame)
        gui.show()
    assert not gui.running
    assert (ti.tools.imread(tmp_path / "last.png") == (0, 0, 2)).all()
    with pytest.raises(ti.TaichiRuntimeError, match="no event will ever come"):
        gui.get_key_event()


def test_nothing_of_windows_is_loaded_until_one_is_asked_for(run_python):
    printed = run_python("""
        import sys
        import taichi as ti
        print(sorted({"PIL", "taichi.ui._canvas"} & set(sys.modules)))
        ti.GUI(show_gui=False).show()
        print("X11" in open("/proc/self/maps").read())
        try:
            ti.GUI()
        except ti.TaichiRuntimeError as error:
            print(error)
    """)
    assert printed.startswith("[]\nFalse\nNo window can be opened")
    assert "DISPLAY" in printed and "show_gui=False" in printed


def test_a_notebook_with_no_display_shows_frames_inline(monkeypatch):
    outputs = []

    def display(picture, display_id):
        outputs.append(frames := [picture])
        return types.SimpleNamespace(update=frames.append)

    shell = types.SimpleNamespace(kernel=object())
    ipython = types.SimpleNamespace(get_ipython=lambda: shell, display=display)
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    monkeypatch.setitem(sys.modules, "IPython.display", ipython)
    monkeypatch.setitem(sys.modules, "taichi.ui._window", None)
    gui = ti.GUI(res=4)
    for color in (0xFF0000, 0x0000FF):
        gui.clear(color)
        gui.show()
    ti.tools.imshow(np.ones((4, 4)))
    corners = [[picture.getpixel((0, 0)) for picture in frames] for frames in outputs]
    assert corners == [[(255, 0, 0), (0, 0, 255)], [255]]
