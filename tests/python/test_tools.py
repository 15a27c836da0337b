"""Image, video, PLY and VTK files."""

import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import taichi as ti

COLORS = np.array([(255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0), (0, 0, 0)], np.uint8)


def flat(color, shape=(32, 16)):
    return np.broadcast_to(color, (*shape, 3))


def decode(video, width=32, height=16):
    """The frames, each in rows from the top."""
    command = ["ffmpeg", "-v", "error", "-i", f"file:{video}", "-fps_mode", "passthrough"]
    raw = subprocess.check_output([*command, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"])
    return np.frombuffer(raw, np.uint8).reshape(-1, height, width, 3).astype(int)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint32, np.uint64])
def test_each_level_of_an_unsigned_image_survives_a_file(dtype, tmp_path):
    levels = np.arange(256, dtype=dtype).reshape(16, 16, 1)
    for step in {np.iinfo(dtype).max // 255, np.iinfo(dtype).max // 256 or 1}:
        ti.tools.imwrite(levels * dtype(step), tmp_path / "grey.png")
        found = ti.tools.imread(tmp_path / "grey.png")
        assert abs(found - levels.astype(int)).max() <= (dtype is np.uint16 and step == 257)
        assert (found.min(), found.max()) == (0, 255)


def test_sixteen_bits_of_grey_are_scaled(tmp_path):
    Image.fromarray(np.array([[0, 0x4000, 0xFFFF]], np.uint16)).save(tmp_path / "deep.png")
    assert ti.tools.imread(tmp_path / "deep.png").ravel().tolist() == [0, 0x40, 0xFF]


def test_a_jpeg_drops_alpha(tmp_path):
    ti.tools.imwrite(np.full((8, 8, 4), 0.5), tmp_path / "grey.JPG")
    np.testing.assert_allclose(ti.tools.imread(tmp_path / "grey.JPG"), np.full((8, 8, 3), 127))


def test_a_file_gives_its_own_channels(tmp_path):
    Image.new("RGB", (1, 1), (1, 2, 3)).save(tmp_path / "keyed.png", transparency=(1, 2, 3))
    Image.new("1", (1, 1), 1).save(tmp_path / "bits.png")
    Image.new("F", (1, 1), 0.5).save(tmp_path / "real.tiff")
    for name, pixel in {"keyed.png": [1, 2, 3, 0], "bits.png": [255], "real.tiff": [127]}.items():
        assert ti.tools.imread(tmp_path / name).ravel().tolist() == pixel


def test_a_refused_picture_leaves_the_old_file(tmp_path):
    ti.tools.imwrite(flat(COLORS[0]), tmp_path / "a.pcx")
    with pytest.raises(ValueError, match="RGBA"):
        ti.tools.imwrite(np.zeros((2, 2, 4)), tmp_path / "a.pcx")
    np.testing.assert_array_equal(ti.tools.imread(tmp_path / "a.pcx"), flat(COLORS[0]))


def test_bad_images_are_refused(tmp_path):
    with pytest.raises(ValueError, match="not int32"):
        ti.tools.imwrite(np.zeros((2, 2), np.int32), tmp_path / "a.png")
    with pytest.raises(ValueError, match=r"\(2, 2, 5\)"):
        ti.tools.imwrite(np.zeros((2, 2, 5)), tmp_path / "a.png")
    with pytest.raises(ValueError, match="0 by 0"):
        ti.tools.imresize(np.zeros((2, 2)), 0)


def test_a_video_holds_this_runs_frames_in_order_whatever_its_name(tmp_path):
    folder = tmp_path / "-a $(b); 'c' 100%d: é"
    ti.tools.VideoManager(folder, automatic_build=False).write_frames([flat(COLORS[0])] * 7)
    manager = ti.tools.VideoManager(folder, "my %d.avi", automatic_build=False)
    field = ti.Vector.field(3, ti.u8, (33, 17))
    for color in COLORS:
        field.from_numpy(flat(color, field.shape))
        manager.write_frame(field)
    manager.make_video()
    np.testing.assert_allclose(decode(folder / "my %d.mp4")[:, 8, 8], COLORS, atol=4)
    np.testing.assert_array_equal(decode(folder / "my %d.gif", 33, 17)[:, 8, 8], COLORS)

    manager.clean_frames()
    assert sorted(p.name for p in (folder / "frames").iterdir()) == ["000005.png", "000006.png"]


def test_a_video_is_built_on_the_way_at_its_own_size(tmp_path):
    class Invert:
        def process(self, image):
            return 255 - image

    manager = ti.tools.VideoManager(tmp_path, width=16, height=8, post_processor=Invert())
    manager.write_frames(map(flat, COLORS))
    np.testing.assert_allclose(decode(tmp_path / "video.mp4", 16, 8)[:, 4, 4], ~COLORS[:4], atol=4)


def test_a_gif_keeps_frames_of_other_sizes_and_channels(tmp_path):
    frames = [flat(COLORS[0]), flat(COLORS[1], (8, 8)), np.full((32, 16, 4), 1.0)]
    ti.tools.VideoManager(tmp_path).write_frames(frames)
    ti.tools.video.make_video(f"{tmp_path}/frames/%06d.png", output_path=tmp_path / "a.gif")
    assert decode(tmp_path / "a.gif")[:, 8, 8].tolist() == [[255, 0, 0], [0, 255, 0], [255] * 3]


def test_a_fast_gif_drops_frames(tmp_path):
    ti.tools.VideoManager(tmp_path, framerate=200).write_frames([flat(COLORS[0])] * 4)
    assert (len(decode(tmp_path / "video.mp4")), len(decode(tmp_path / "video.gif"))) == (4, 2)


def test_a_video_takes_up_the_frames_of_an_earlier_run(tmp_path, monkeypatch):
    (tmp_path / "50%").mkdir()
    monkeypatch.chdir(tmp_path / "50%")
    ti.tools.VideoManager(".").write_frames(map(flat, COLORS[:2]))
    resumed = ti.tools.VideoManager(".")
    resumed.frame_counter = 2
    resumed.write_frame(flat(COLORS[2]))
    resumed.make_video(mp4=False)
    ti.tools.VideoManager(".", "all").make_video(mp4=False)
    ti.tools.video.make_video("frames/%06d.png", output_path="pattern.gif")
    for name in ("video.gif", "all.gif", "pattern.gif"):
        np.testing.assert_array_equal(decode(name)[:, 8, 8], COLORS[:3])


def test_a_failed_video_says_why_and_keeps_the_old_one(tmp_path, monkeypatch):
    old, frame = tmp_path / "video.mp4", tmp_path / "frame.png"
    old.write_text("precious")
    frame.write_text("not a picture")
    with pytest.raises(ti.TaichiRuntimeError, match="ffmpeg could not make"):
        ti.tools.video.make_video([frame], output_path=old)
    with pytest.raises(ValueError, match="there are none"):
        ti.tools.VideoManager(tmp_path).make_video()
    with pytest.raises(FileNotFoundError, match="missing"):
        ti.tools.video.make_video([tmp_path / "missing.png"], output_path=old)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ti.TaichiRuntimeError, match="not on PATH"):
        ti.tools.video.make_video([frame], output_path=old)
    assert old.read_text() == "precious"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["frame.png", "frames", "video.mp4"]


def square():
    writer = ti.tools.PLYWriter(4, 2, comment="one\nend_header")
    writer.add_vertex_pos(np.array([0, 1, 1, 0]), [0, 0, 1, 1], np.full(4, 0.1))
    field = ti.Vector.field(2, ti.i32, 4)
    field.from_numpy(np.arange(8).reshape(4, 2))
    writer.add_vertex_channel("uv", "uchar", field)
    writer.add_faces(np.array([0, 1, 2, 0, 2, 3]))
    writer.add_face_id()
    return writer


HEADER = """\
comment one
comment end_header
element vertex 4
property float x
property float y
property float z
property uchar uv_1
property uchar uv_2
element face 2
property list uchar int vertex_indices
property int id
end_header
"""
TENTH = float(np.float32(0.1))
VERTICES = [(0, 0, TENTH, 0, 1), (1, 0, TENTH, 2, 3), (1, 1, TENTH, 4, 5), (0, 1, TENTH, 6, 7)]
FACES = [(3, 0, 1, 2, 0), (3, 0, 2, 3, 1)]


def test_a_binary_ply(tmp_path):
    square().export_frame(12, tmp_path / "mesh.ply")
    body = np.array(VERTICES, "<f4,<f4,<f4,u1,u1").tobytes()
    body += np.array(FACES, "u1,<i4,<i4,<i4,<i4").tobytes()
    header = f"ply\nformat binary_little_endian 1.0\n{HEADER}".encode()
    assert (tmp_path / "mesh_000012.ply").read_bytes() == header + body


def test_an_ascii_ply(tmp_path):
    square().export_ascii(tmp_path / "mesh.ply")
    start, body = (tmp_path / "mesh.ply").read_text().split(HEADER)
    assert start == "ply\nformat ascii 1.0\n"
    np.testing.assert_array_equal(np.loadtxt(body.splitlines(), np.float32), VERTICES + FACES)


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda: square().add_vertex_alpha(np.zeros(5)), "needs 4 rows"),
        (lambda: square().add_face_channel("a", "long", np.zeros(2)), "no type 'long'"),
        (lambda: square().add_face_channel("a b", "int", np.zeros(2)), "one word"),
        (lambda: square().add_faces(np.arange(6)), "vertex 4, of 4"),
        (lambda: ti.tools.PLYWriter(3).export("never.ply"), "add_vertex_pos"),
    ],
)
def test_a_bad_ply_is_refused(misuse, words):
    with pytest.raises(ValueError, match=words):
        misuse()


@pytest.mark.parametrize(("shape", "extent"), [((3, 2), "0 3 0 2 0 1"), ((2, 3, 4), "0 2 0 3 0 4")])
def test_a_vtk_grid_has_a_cell_for_each_element(shape, extent, tmp_path):
    field = ti.field(ti.f32, shape)
    field.from_numpy(values := np.random.default_rng(0).random(shape, np.float32))
    ti.tools.write_vtk(field, tmp_path / 'a<"b')
    written = (tmp_path / 'a<"b.vtr').read_bytes()
    grid = ElementTree.fromstring(re.sub(rb"(?s)<AppendedData.*</AppendedData>", b"", written))[0]
    assert grid.get("WholeExtent") == extent
    assert grid.find("Piece/CellData/DataArray").get("Name") == 'a<"b'
    assert values.tobytes("F") in written


def test_vtk_refuses_vectors_and_names_its_package(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="takes scalars"):
        ti.tools.write_vtk(ti.Vector.field(3, float, (2, 2)), tmp_path / "grid")
    monkeypatch.setitem(sys.modules, "pyevtk.hl", None)
    with pytest.raises(ti.TaichiRuntimeError, match="pip install pyevtk"):
        ti.tools.write_vtk(np.zeros((2, 2)), tmp_path / "grid")


def test_colours_convert_both_ways():
    assert ti.rgb_to_hex((1, 0.5, -3)) == 0xFF7F00
    assert ti.rgb_to_hex(ti.Vector([1e30, float("nan"), 0.2])) == 0xFF0033
    colors = np.arange(256) * 0x010101
    np.testing.assert_array_equal(ti.rgb_to_hex(ti.hex_to_rgb(colors)), colors)
