"""The pixels that `ti.ui` draws off the screen, from the data of the CPU and of Vulkan."""

import numpy as np
import pytest

import taichi as ti

pytestmark = pytest.mark.usefixtures("validated")

RES = (96, 64)
BLACK, RED, GREEN, BLUE = (0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)
SQUARE = [(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]
HALVES = [0, 1, 2, 0, 2, 3]


@pytest.fixture(params=[ti.cpu, ti.vulkan], ids=["cpu", "vulkan"])
def window(request, validated):
    ti.init(request.param, enable_fallback=False)
    window = ti.ui.Window("test", RES, show_window=False)
    yield window
    window.destroy()


def field_of(rows, dtype=ti.f32):
    rows = np.array(rows)
    field = ti.field(ti.types.vector(rows.shape[1], dtype) if rows.ndim > 1 else dtype, len(rows))
    field.from_numpy(rows)
    return field


def look(window):
    return window.get_image_buffer_as_numpy()[..., :3]


def box_of(picture, color):
    """The first column and row that have the colour, and those past the last."""
    cells = np.argwhere((picture == color).all(-1))
    return (*cells.min(0), *cells.max(0) + 1) if len(cells) else None


def flat_scene(window, ambient=(1, 1, 1)):
    """A unit is 8 pixels, the origin is in the middle, and depth is (z + 5) / 10."""
    camera, scene = ti.ui.Camera(), window.get_scene()
    camera.position(0, 0, 5)
    camera.lookat(0, 0, 0)
    camera.projection_mode(ti.ui.ProjectionMode.Orthogonal)
    box = {"left": -6, "right": 6, "top": -4, "bottom": 4, "z_near": 0, "z_far": 10}
    for side, place in box.items():
        getattr(camera, side)(place)
    scene.set_camera(camera)
    scene.ambient_light(ambient)
    return scene


def look_at(window, scene):
    window.get_canvas().scene(scene)
    return look(window)


def test_a_colour_may_have_a_fourth_number(window):
    window.get_canvas().set_background_color((0, 0, 1, 0.5))
    assert (look(window) == BLUE).all()


def test_a_camera_follows_its_vectors_and_may_hold_a_window(window):
    camera, other, scene = ti.ui.Camera(), ti.ui.Camera(), window.get_scene()
    camera.window = window
    camera.position(0, 1, 3)
    camera.curr_position.y = 0
    other.position(0, 0, 3)
    np.testing.assert_array_equal(camera.get_view_matrix(), other.get_view_matrix())
    scene.set_camera(camera)
    camera.curr_position.z = -3
    scene.ambient_light((1, 1, 1))
    scene.mesh(field_of(SQUARE), field_of(HALVES, ti.i32), color=RED)
    assert box_of(look_at(window, scene), RED)


def test_lights_do_not_outlast_a_frame_without_their_scene(window):
    scene = flat_scene(window, BLACK)
    for _ in range(2):
        for _ in range(300):
            scene.point_light((0, 0, 5), (1, 1, 1))
        window.show()
    scene.mesh(field_of(SQUARE), field_of(HALVES, ti.i32), color=RED)
    assert not look_at(window, scene).any()


def test_a_light_that_follows_its_scene_is_for_the_next_frame(window):
    scene = flat_scene(window, BLACK)
    for frame in range(2):
        scene.mesh(field_of(SQUARE), field_of(HALVES, ti.i32), color=RED)
        window.get_canvas().scene(scene)
        scene.point_light((0, 0, 5), (1, 1, 1))
        assert look(window).any() == (frame > 0)
        window.show()


def test_every_kind_of_image_is_shown_exactly(window):
    pixels = np.random.default_rng(0).integers(0, 256, (*RES, 4), np.uint8)
    colors = pixels[..., :3] / np.float32(255)
    vectors = ti.Vector.field(3, ti.f32, RES, offset=(-5, 7))
    planes = ti.field(ti.u8)
    ti.root.pointer(ti.ij, (6, 4)).dense(ti.ijk, (16, 16, 4)).place(planes)
    array, texture = ti.ndarray(ti.math.vec3, RES), ti.Texture(ti.Format.bgra8, RES)
    for cell in np.ndindex(6, 4):
        planes[16 * cell[0], 16 * cell[1], 0] = 1  # Activates its block.
    for each, contents in ((vectors, colors), (planes, pixels), (array, colors)):
        each.from_numpy(contents)
    texture._texels.from_numpy(pixels[..., [2, 1, 0, 3]])
    for image in (vectors, planes, array, texture, pixels, colors.astype(float)):
        window.get_canvas().set_image(image)
        assert np.array_equal(look(window), colors)


def test_a_small_grey_image_is_stretched_and_clipped(window):
    window.get_canvas().set_image(np.array([[np.nan, -3], [7, 1]]))
    picture = look(window)
    assert (picture[:24] == 0).all()
    assert (picture[72:] == 1).all()
    assert picture[47:49].mean() == pytest.approx(0.5, abs=0.01)


def test_flat_shapes_have_their_places_and_their_order(window):
    canvas = window.get_canvas()
    canvas.set_background_color((1, 1, 1))
    corners = field_of([(0.5, 0), (1, 0), (1, 0.5), (0.5, 0.5)])
    canvas.triangles(corners, BLUE, field_of([(0, 1, 2), (0, 2, 3)], ti.i32))
    canvas.lines(field_of([(0, 0.75), (0.5, 0.75)]), 4 / 64, color=GREEN)
    canvas.circles(
        field_of([(0.75, 0.25), (0.25, 0.25)]),
        1,
        per_vertex_color=field_of([RED, BLACK]),
        per_vertex_radius=field_of([8 / 64, 4 / 64]),
    )
    picture = look(window)
    assert box_of(picture, BLUE) == (48, 0, 96, 32)
    assert box_of(picture, GREEN) == (0, 46, 48, 50)
    assert box_of(picture, RED) == (64, 8, 80, 24)
    assert box_of(picture, BLACK) == (20, 12, 28, 20)
    assert (look(window) == 1).all()


def test_a_draw_takes_the_field_as_it_is_then(window):
    canvas, centre = window.get_canvas(), ti.Vector.field(2, ti.f32, 1)
    for frame in range(4):  # Later frames reuse the memory of earlier ones.
        for x, color in ((12 + frame, RED), (60 + frame, GREEN)):
            centre[0] = (x / 96, 0.5)
            canvas.circles(centre, 4 / 64, color)
        picture = look(window)
        assert (box_of(picture, RED)[0], box_of(picture, GREEN)[0]) == (8 + frame, 56 + frame)


def test_broken_shapes_are_left_out(window):
    scene = flat_scene(window)
    points = field_of([*SQUARE, (np.nan, 0, 0), (np.inf, 0, 0)])
    order = field_of([0, 1, 4, 0, 1, 5, 0, 1, 10**9, -(10**9), 1, 2], ti.i32)
    scene.mesh(points, order, color=RED)
    scene.lines(points, 3, order, color=RED, index_offset=4, index_count=2)
    scene.particles(points, 1, RED, index_offset=4)
    scene.particles(np.zeros((0, 3)), 1, RED)
    scene.mesh(np.zeros((0, 3)), order)
    assert not look_at(window, scene).any()


def test_the_nearer_shape_wins_and_gives_its_depth(window):
    scene = flat_scene(window)
    scene.particles(field_of([(0, 0, 1)]), 0.5, RED)
    scene.mesh(field_of(SQUARE), field_of(HALVES, ti.i32), color=GREEN)
    scene.lines(field_of([(-3, 0, -1), (3, 0, -1)]), 2, color=BLUE)
    picture = look_at(window, scene)
    assert box_of(picture, RED) == (44, 28, 52, 36)
    assert box_of(picture, GREEN) == (40, 24, 56, 40)
    assert box_of(picture, BLUE) == (24, 31, 72, 33)
    depth = ti.field(ti.f32, RES, offset=(-3, 3))
    window.get_depth_buffer(depth)
    assert np.array_equal(depth.to_numpy(), window.get_depth_buffer_as_numpy())
    assert depth.to_numpy()[[0, 30, 41, 48], 32] == pytest.approx([0, 0.4, 0.5, 0.65], abs=0.002)


@pytest.mark.parametrize(("two_sided", "behind"), [(False, 0), (True, 1)])
def test_instances_are_lit_as_they_are_turned(window, two_sided, behind):
    transforms = ti.Matrix.field(4, 4, ti.f32, 4)
    for k, angle in enumerate(np.radians([0, 0, 60, 180])):
        c, s = np.cos(angle), np.sin(angle)
        transforms[k] = [[c, 0, s, 3 * k - 5], [0, 1, 0, 0], [-s, 0, c, 0], [0, 0, 0, 1]]
    scene = flat_scene(window, BLACK)
    scene.point_light((0, 0, 1e4), RED)
    scene.mesh_instance(
        field_of(SQUARE),
        np.array(HALVES),
        color=(1, 1, 1),
        two_sided=two_sided,
        transforms=transforms,
        instance_offset=1,
        instance_count=100,
    )
    assert look_at(window, scene)[8::24, 32, 0] == pytest.approx([0, 1, 0.5, behind], abs=0.01)


def test_a_wireframe_is_hollow_and_alpha_blends(window):
    scene = flat_scene(window)
    scene.mesh(3 * np.array(SQUARE) + 0.06, np.array(HALVES), color=RED, show_wireframe=True)
    scene.particles([(2, -1, 1)], 0.5, per_vertex_color=[(0, 1, 0, 0.4)])
    picture = look_at(window, scene)
    assert box_of(picture, RED) == (24, 8, 73, 57)
    assert 200 < picture[..., 0].sum() < 250
    assert picture[64, 24] == pytest.approx((0, 0.4, 0))


def test_a_line_may_pass_the_camera(window):
    scene = window.get_scene()
    scene.set_camera(ti.ui.Camera())
    scene.lines([(0, -0.1, -10), (0, -0.1, 100)], 4, color=RED)
    assert box_of(look_at(window, scene), RED) == (46, 0, 50, 32)


def test_contours_and_arrows(window):
    canvas = window.get_canvas()
    canvas.contour(np.array([[5.0, 5], [9, 9]]), normalize=True)
    assert [ti.rgb_to_hex(c + 0.001) for c in look(window)[[0, -1], 0]] == [0x0D0887, 0xF0F921]
    flow = np.zeros((3, 3, 2))
    flow[1, 1] = (0, 7)
    canvas.vector_field(flow, 1, scale=0.25, width=2 / 64, color=RED)
    assert box_of(look(window), RED)[1::2] == (32, 48)


def test_a_window_outlives_its_program(window, tmp_path):
    canvas = window.get_canvas()
    canvas.circles(field_of([(0.5, 0.5)]), 0.1, RED)
    before = look(window)
    ti.init(ti.vulkan)
    canvas.circles(field_of([(0.5, 0.5)]), 0.1, RED)
    window.save_image(tmp_path / "frame.png")
    assert before.any()
    assert np.array_equal(ti.tools.imread(tmp_path / "frame.png") / 255, before)


def test_noise_and_a_blur_reach_the_window_without_the_host(monkeypatch):
    ti.init(ti.vulkan, enable_fallback=False)
    noise, blurred = ti.field(ti.f32, RES), ti.field(ti.f32, RES)

    @ti.kernel
    def paint():
        for cell in ti.grouped(noise):
            noise[cell] = ti.random()
        for i, j in blurred:
            blurred[i, j] = (noise[i, j] + noise[(i + 1) % RES[0], j]) / 2

    window = ti.ui.Window("test", RES, show_window=False)
    paint()
    with monkeypatch.context() as patch:
        patch.delattr(ti._core, "download")
        window.get_canvas().set_image(blurred)
        picture = look(window)
    assert picture[..., 0] == pytest.approx(blurred.to_numpy(), abs=0.51 / 255)
    assert picture.std() == pytest.approx(24**-0.5, rel=0.05)
    window.destroy()


def test_bad_arguments_are_named():
    window = ti.ui.Window("test", RES, show_window=False)
    canvas, scene, gui = window.get_canvas(), window.get_scene(), window.get_gui()
    points, camera = field_of(SQUARE), ti.ui.Camera()
    camera.lookat(0, 0, 0)
    for words, call in {
        "`centers` needs one axis": lambda: canvas.circles(ti.field(ti.f32, 3), 1),
        "holds structs": lambda: canvas.circles(ti.Struct.field({"x": ti.math.vec2}, shape=3), 1),
        "`color` must be three": lambda: canvas.circles(points, 1, 0xFF0000),
        "has 1 elements, for 4": lambda: scene.mesh(points, per_vertex_color=[RED]),
        "must hold integers": lambda: scene.mesh(points, ti.field(ti.f32, 3)),
        "cannot be negative": lambda: scene.particles(points, 1, index_offset=-1),
        "floats or unsigned": lambda: canvas.set_image(ti.field(ti.i32, RES)),
        "of shape": lambda: window.get_depth_buffer(ti.field(ti.f32, (2, 2))),
        "`lookat` is at its": camera.get_view_matrix,
        "`maximum` must be": lambda: gui.slider_int("n", 0, 0, 2**31 - 1),
        "`minimum` must be": lambda: gui.slider_float("x", 0, -np.inf, 1),
    }.items():
        with pytest.raises(ValueError, match=words):
            call()
    with pytest.raises(ti.TaichiRuntimeError, match="no `begin`"):
        gui.end()
    gui.begin("", 0, 0, 1, 1)  # It is never ended, and nothing has a label.
    gui.button("")
    gui.slider_float("", np.nan, 1, 1)
    gui.color_edit_3("", (np.nan, 0, 9))
    gui.text("%s%n\ud800")
    assert look(window).any()
    window.destroy()
    with pytest.raises(ti.TaichiRuntimeError, match="destroyed"):
        window.show()


def test_no_driver_is_explained(run_python):
    source = """
        import taichi as ti
        ti.init()
        try:
            ti.ui.Window("test", (8, 8), show_window=False)
        except ti.TaichiRuntimeError as error:
            print(error)
    """
    assert "`ti.GUI` needs no driver" in run_python(source, VK_DRIVER_FILES="none.json")


def test_meshes_are_refused():
    for call in (ti.Mesh, ti.MeshInstance, ti.Mesh.load_meta, ti.mesh_local, ti.mesh_patch_idx):
        with pytest.raises(ti.TaichiRuntimeError, match="does not have meshes"):
            call()


def test_the_yin_yang_is_half_ink():
    from taichi.examples.patterns import taichi_logo  # noqa: PLC0415

    paper = ti.field(ti.i32, (200, 200))

    @ti.kernel
    def paint():
        for cell in ti.grouped(paper):
            paper[cell] = taichi_logo((cell + 0.5) / 200, 0.5)

    paint()
    ink = 1 - paper.to_numpy()
    assert ink.mean() == pytest.approx(np.pi / 16 * (1.04**2 - 0.99**2 / 2), abs=0.002)
    assert [ink[70, 100], ink[130, 100], ink[100, 125], ink[100, 75]] == [1, 0, 0, 1]
