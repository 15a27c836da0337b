import itertools

import numpy as np
import pytest
from PIL import Image

import taichi as ti

F = ti.Format
COLOUR_FORMATS = [fmt for fmt in F if fmt.name[0] in "rb"]


def array_of(numbers, components=0):
    dtype = getattr(ti, f"{numbers.dtype.kind}{8 * numbers.itemsize}")
    if components:
        made = ti.Vector.ndarray(components, dtype, numbers.shape[:-1])
    else:
        made = ti.ndarray(dtype, numbers.shape)
    made.from_numpy(numbers)
    return made


def painted(fmt, colours):
    @ti.kernel
    def paint(
        image: ti.types.rw_texture(colours.ndim - 1, fmt=fmt), given: ti.types.ndarray(ti.math.vec4)
    ):
        for index in ti.grouped(image):
            image.store(index, given[index])

    texture = ti.Texture(fmt, colours.shape[:-1])
    paint(texture, colours.astype(np.float32))
    return texture


def colours_of(texture):
    @ti.kernel
    def read(image: ti.types.texture(texture.num_dims), out: ti.types.ndarray(ti.math.vec4)):
        for index in ti.grouped(out):
            out[index] = image.fetch(index, 0)

    out = np.empty((*texture.shape, 4), np.float32)
    read(texture, out)
    return out


def interpolated(colours, uv):
    shape = np.array(colours.shape[:-1])
    position = uv.astype(float) * shape - 0.5
    below, total = np.floor(position).astype(int), 0
    for corner in itertools.product((0, 1), repeat=len(shape)):
        weight = np.prod(1 - abs(position - below - corner), axis=1, keepdims=True)
        total += weight * colours[tuple(((below + corner) % shape).T)]
    return total


@pytest.mark.parametrize("shape", [(1,), (7,), (5, 3), (4, 1, 3), (2, 5, 3)])
def test_sampling_is_linear_and_repeats(shape, init_each_width):
    @ti.kernel
    def sample(
        image: ti.types.texture(len(shape)),
        uv: ti.types.ndarray(ti.types.vector(len(shape), ti.f32)),
        out: ti.types.ndarray(ti.math.vec4),
    ):
        for k in out:
            out[k] = image.sample_lod(uv[k], k % 3)

    init_each_width(debug=True)  # Any read outside the texels would raise.
    random = np.random.default_rng(1)
    colours = random.random((*shape, 4))
    uv = random.uniform(-3, 3, (200, len(shape))).astype(np.float32)
    uv[:5] = np.array([0, 1, -1, -1e-12, 0.5])[:, None]
    out = np.empty((len(uv), 4), np.float32)
    sample(painted(F.rgba32f, colours), uv, out)
    assert out == pytest.approx(interpolated(colours, uv), abs=1e-5)


@pytest.mark.parametrize("fmt", COLOUR_FORMATS, ids=lambda fmt: fmt.name)
def test_a_format_keeps_what_it_can_hold(fmt):
    numbers = [0, 1, 0.002, 0.21, 0.73, -0.4, -2.6, 100.7, 300, -300, 6e4, -6e4]
    if not fmt.name.endswith("f"):
        numbers += [7e4, 1e12, -1e12]
    given = np.stack([np.roll(numbers, k) for k in range(4)], 1).astype(np.float32).astype(float)
    bits = 8 if "8" in fmt.name else 16 if "16" in fmt.name else 32
    if fmt.name.endswith("f"):
        kept = given.astype(f"f{bits // 8}").astype(float)
    elif fmt.name[-1] in "ui":
        limits = np.iinfo(f"{fmt.name[-1]}{bits // 8}")
        kept = np.trunc(given.clip(limits.min, limits.max))
    else:
        kept = np.rint(given.clip(0, 1) * (2**bits - 1)) / (2**bits - 1)
    if fmt.name.endswith("srgb"):
        x = given[:, :3].clip(0, 1)
        x = np.rint(255 * np.where(x <= 0.0031308, 12.92 * x, 1.055 * x ** (1 / 2.4) - 0.055)) / 255
        kept[:, :3] = np.where(x <= 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4)
    count = len(fmt.name.split(str(bits))[0])
    kept[:, count:] = [0, 0, 0, 1][count:]
    assert colours_of(painted(fmt, given)) == pytest.approx(kept, rel=5e-6)


def test_every_byte_survives_and_halves_round_to_even():
    levels = np.repeat(np.arange(256), 4).reshape(256, 4)
    assert (np.rint(colours_of(painted(F.rgba8, levels / 255)) * 255) == levels).all()
    halves = colours_of(painted(F.rgba8, np.array([[0.3, 0.5, 0.7, 1]])))
    assert np.rint(halves * 255).tolist() == [[76, 128, 178, 255]]
    assert halves[0, 3] == 1


def test_outside_there_are_zeros_and_stores_have_no_effect():
    @ti.kernel
    def stray(image: ti.types.rw_texture(2, fmt=F.r32f)) -> ti.math.vec4:
        for x, y in ti.ndrange((-2, 5), (-2, 5)):
            image.store(ti.Vector([x, y]), ti.math.vec4(10 * x + y))
        return image.load(ti.Vector([0, image.shape[1]]))

    @ti.kernel
    def at_level(image: ti.types.texture(2), lod: int) -> float:
        return image.fetch(ti.Vector([1, 1]), lod).x

    texture = ti.Texture(F.r32f, (2, 3))
    assert stray(texture).to_list() == [0, 0, 0, 1]
    assert colours_of(texture)[..., 0].tolist() == [[0, 1, 2], [10, 11, 12]]
    assert (at_level(texture, 0), at_level(texture, 1)) == (11, 0)


def test_functions_and_packs_take_textures_whatever_the_default_types():
    ti.init(default_fp=ti.f64, default_ip=ti.i64)
    pack = ti.types.argpack(image=ti.types.texture(1), u=float)

    @ti.func
    def inner(image, u):
        return image.sample_lod(u, 0.0).x

    @ti.func
    def outer(image: ti.template(), u):
        return inner(image, u) + image.fetch(1, 0.0).x

    @ti.kernel
    def look(given: pack) -> float:
        return outer(given.image, given.u)

    for fmt, wanted in [(F.r32f, 5), (F.r8, 1.5), (F.r16i, 5)]:
        texture = ti.Texture(fmt, (2,))
        numbers = {F.r32f: np.float32([1, 3]), F.r8: np.uint8([0, 255]), F.r16i: np.int16([1, 3])}
        texture.from_ndarray(array_of(numbers[fmt]))
        assert look(pack(image=texture, u=0.5)) == wanted


@pytest.mark.parametrize("as_field", [False, True])
@pytest.mark.parametrize(
    ("fmt", "shape", "source_type", "source_shape", "components"),
    [
        (F.r32f, (3, 2), "f4", (3, 2), 0),
        (F.r32f, (3, 2), "f4", (4, 3), 0),
        (F.r32f, (3, 2), "f4", (3, 2, 2), 2),
        (F.rg32f, (2, 3, 2), "f4", (3, 4, 2, 2), 2),
        (F.rgba8u, (3, 2), "u1", (3, 2, 4), 0),
        (F.rgba8u, (3, 2), "i4", (3, 2), 0),
        (F.rg16i, (5,), "u1", (5, 4), 4),
        (F.rg16i, (5,), "f8", (3,), 0),
    ],
)
def test_a_copy_takes_bytes(fmt, shape, source_type, source_shape, components, as_field):
    numbers = (np.random.default_rng(2).random(source_shape) * 1e6).astype("i8").astype(source_type)
    source, texture = array_of(numbers, components), ti.Texture(fmt, shape)
    if as_field:
        field = ti.field(source.element_type, source.shape, offset=(-2,) * len(source.shape))
        field.from_numpy(numbers)
        texture.from_field(field)
    else:
        texture.from_ndarray(source)
    stored = {F.r32f: "1f4", F.rg32f: "2f4", F.rgba8u: "4u1", F.rg16i: "2i2"}[fmt]
    texels = numbers.ravel().view(stored[1:]).reshape(-1, int(stored[0]))
    strides = np.cumprod([1, *source_shape[: len(shape) - 1]])
    wanted = texels[np.tensordot(strides, np.indices(shape), 1)]
    assert (colours_of(texture)[..., : int(stored[0])] == wanted).all()


def test_blue_comes_first_in_the_bytes_of_bgra():
    texture = ti.Texture(F.bgra8, (1,))
    texture.from_ndarray(array_of(np.uint8([[255, 0, 51, 102]]), 4))
    assert colours_of(texture)[0] == pytest.approx([0.2, 0, 1, 0.4])


def test_images_go_in_and_come_back():
    pixels = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
    texture = ti.Texture(F.rgba8, (3, 2))
    texture.from_image(Image.fromarray(pixels).convert("RGBA"))
    assert colours_of(texture)[0, 1] * 255 == pytest.approx([*pixels[1, 2], 0])
    assert (np.asarray(texture.to_image()) == pixels).all()


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda _: ti.Texture(F.depth32f, (2, 2)), "colour format"),
        (lambda _: ti.Texture("rgba8", (2, 2)), "colour format"),
        (lambda _: ti.Texture(F.r8, (2, 2, 2, 2)), "1 to 3 axes"),
        (lambda _: ti.Texture(F.r8, (2, 0)), "not a shape"),
        (lambda _: ti.Texture(F.r8, (2, 2)).to_image(), "2-D texture of Format.rgba8"),
        (lambda t: t.from_image(Image.new("RGB", (2, 3))), r"size \(2, 3\)"),
        (lambda t: t.from_image(np.zeros((3, 2, 3))), "PIL image"),
        (lambda t: t.from_ndarray(np.zeros((3, 2))), "ti.Ndarray"),
        (lambda t: t.from_ndarray(ti.ndarray(ti.u8, (3, 2))), "needs 24 bytes"),
        (lambda t: t.from_ndarray(ti.ndarray(ti.u32, (2, 9))), "from shape"),
        (lambda t: t.from_field(ti.Struct.field({"a": int}, shape=(3, 2))), "integers or floats"),
    ],
)
def test_mistakes_in_python_are_named(mistake, words):
    with pytest.raises(ti.TaichiRuntimeError, match=words):
        mistake(ti.Texture(F.rgba8, (3, 2)))


def test_mistakes_with_kernels_are_named():
    @ti.kernel
    def write(image: ti.types.rw_texture(2, fmt=F.r8), index: ti.template(), n: ti.template()):
        image.store(index, ti.Vector.one(float, n))

    for wrong in [ti.Texture(F.rg8, (2, 2)), ti.Texture(F.r8, (2,)), ti.ndarray(ti.u8, (2, 2))]:
        with pytest.raises(
            ti.TaichiRuntimeTypeError, match=r"2-D texture of Format\.r8 for `image`"
        ):
            write(wrong, (0, 0), 4)
    for index, n, words in [
        (0, 4, "needs 2 comp"),
        ((0.5, 0), 4, "integer"),
        ((0, 0), 3, "needs 4"),
    ]:
        with pytest.raises(ti.TaichiTypeError, match=f"(?s)image.store.*{words}"):
            write(ti.Texture(F.r8, (2, 2)), index, n)
    for options in [{}, {"fmt": F.r8, "lod": 1}]:
        with pytest.raises(ti.TaichiCompilationError):
            ti.types.rw_texture(2, **options)
