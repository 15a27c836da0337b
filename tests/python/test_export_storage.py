"""The fields and trees of an exported library."""

import zipfile
from pathlib import Path

import pytest
from exported import module_of, on_each_target, run

import taichi as ti

pytestmark = [pytest.mark.only_on("cpu"), pytest.mark.usefixtures("in_empty_folder")]


def test_a_table_is_not_lost_beside_a_field_that_is_written():
    weights, x = ti.field(float), ti.field(float)
    ti.root.dense(ti.i, 4).place(weights, x)
    weights.fill(2)

    @ti.kernel
    def step():
        for i in x:
            x[i] += weights[i]

    with pytest.raises(ti.TaichiRuntimeError, match="would be lost"):
        module_of(step).save("lost")


@on_each_target
def test_fields_belong_to_their_context(target):
    planes = ti.Matrix.field(2, 3, ti.f32, (8, 9), offset=(-4, 0))
    pairs = ti.Struct.field({"a": ti.i16, "b": ti.f64}, shape=3)
    calls = ti.field(ti.i32, ())

    @ti.kernel
    def step():
        calls[None] += 1
        planes[-4, 1][1, 0] += 1
        pairs[2].a = ti.cast(pairs[1].b, ti.i16)

    module = module_of(step, target=target)
    for name, field in {"planes": planes, "pairs": pairs, "calls": calls}.items():
        module.add_field(name, field)
    body = """
        lib_context *other;
        float all[432], one[6];
        const double b[3] = {0, 7, 0};
        int16_t a[3];
        int32_t calls, cell[2] = {-4, 1};
        OK(lib_create(&other, NULL));
        for (int k = 0; k < 432; ++k) all[k] = (float)k;
        OK(lib_write_planes(c, all, 432));
        OK(lib_write_pairs_b(c, b, 3));
        OK(lib_step(c)); OK(lib_step(c)); OK(lib_step(other));
        OK(lib_get_planes(c, cell, 1, one));
        CHECK(one[0] == 6 && one[3] == 11);
        OK(lib_read_planes(other, all, 432));
        CHECK(all[9] == 1 && all[431] == 0);
        OK(lib_read_pairs_a(c, a, 3));
        CHECK(a[2] == 7);
        lib_destroy(other);
        OK(lib_read_calls(c, &calls, 1));
        CHECK(calls == 2);
        FAILS(lib_read_planes(c, all, 431), LIB_BAD_ARGUMENT, "must hold 432 numbers, not 431");
        cell[0] = 4;
        FAILS(lib_get_planes(c, cell, 1, one), LIB_KERNEL_FAULT, "The index [4, 1");
    """
    run(module, body, target)


def make_forest():
    builder = ti.FieldsBuilder()
    far, items, plain = ti.Vector.field(2, ti.f32), ti.field(ti.i32), ti.field(ti.u8)
    packed = ti.field(ti.types.quant.int(5))
    bits = ti.BitpackedFields(32)
    bits.place(packed)
    builder.hash(ti.ij, 1000).bitmasked(ti.ij, 4).place(far, offset=(-2000, 0))
    rows = builder.pointer(ti.i, 4)
    rows.dynamic(ti.j, 50).place(items)
    rows.dense(ti.i, 2).place(bits)
    builder.dense(ti.i, 3).place(plain)
    builder.finalize()
    return builder, far, items, packed, plain


@on_each_target
def test_trees_go_from_python_to_c_and_back(target):
    forest, far, items, packed, plain = make_forest()
    far[-7, 3000], items[2, 3], packed[5], plain[1] = (1, 2), 9, -3, 200
    forest.save("python.tree")
    module = ti.aot.Module(target)
    module.add_tree("forest", forest)
    module.add_field("far", far)
    module.add_field("packed", packed)
    body = """
        int32_t cells[6] = {1999, 0, -2000, 5}, packed[8];
        float values[6] = {3, 4, 5, 6};
        int64_t n;
        OK(lib_set_far(c, cells, 1, values));
        OK(lib_load_forest(c, "python.tree"));
        OK(lib_save_forest(c, "same.tree"));
        memset(packed, 1, sizeof packed);
        OK(lib_read_packed(c, packed, 8));
        CHECK(packed[5] == -3 && packed[0] == 0);
        OK(lib_set_far(c, cells, 2, values));
        FAILS(lib_active_far(c, cells, 2, &n), LIB_BAD_ARGUMENT, "there are 3 cells");
        OK(lib_active_far(c, cells, n, &n));
        CHECK(cells[0] == -2000 && cells[2] == -7 && cells[3] == 3000 && cells[4] == 1999);
        OK(lib_save_forest(c, "c.tree"));
        OK(lib_clear_forest(c));
        OK(lib_active_far(c, NULL, 0, &n));
        CHECK(n == 0);
        OK(lib_save_forest(c, "empty.tree"));
        OK(lib_load_forest(c, "empty.tree"));
        OK(lib_load_forest(c, "c.tree"));
        OK(lib_get_far(c, cells, 3, values));
        CHECK(values[0] == 5 && values[3] == 2 && values[5] == 4);
    """
    run(module, body, target)
    with zipfile.ZipFile("python.tree") as ours, zipfile.ZipFile("same.tree") as theirs:
        assert ours.namelist() == theirs.namelist()
        assert all(ours.read(name) == theirs.read(name) for name in ours.namelist())
    forest.load("c.tree")
    assert far.active_cells()[1].tolist() == [[5, 6], [1, 2], [3, 4]]
    assert (items[2, 3], packed[5], plain[1]) == (9, -3, 200)


def test_a_damaged_file_changes_nothing():
    x = ti.field(ti.i32)
    tree = ti.root.pointer(ti.i, 4)
    tree.dense(ti.i, 2).place(x)
    x[3] = 77
    tree.save("good")
    good = Path("good").read_bytes()
    for k in range(len(good)):
        Path(f"flipped{k}").write_bytes(good[:k] + bytes([good[k] ^ 0x81]) + good[k + 1 :])
        Path(f"short{k}").write_bytes(good[:k])
    make_forest()[0].save("other")
    module = ti.aot.Module()
    module.add_tree("tree", tree)
    module.add_field("x", x)
    body = """
        char path[32];
        int32_t cell = 3, value;
        for (int k = 0; k < 2 * SIZE; ++k) {
          value = 5;
          OK(lib_set_x(c, &cell, 1, &value));
          sprintf(path, k < SIZE ? "flipped%d" : "short%d", k % SIZE);
          const lib_status status = lib_load_tree(c, path);
          CHECK(status == LIB_FILE_ERROR || (status == LIB_OK && k < SIZE));
          OK(lib_get_x(c, &cell, 1, &value));
          CHECK(value == (status ? 5 : 77));
        }
        FAILS(lib_load_tree(c, "other"), LIB_FILE_ERROR, "another layout");
        FAILS(lib_load_tree(c, "missing"), LIB_FILE_ERROR, "No such file");
        FAILS(lib_load_tree(c, "lib"), LIB_FILE_ERROR, "Is a directory");
        FAILS(lib_save_tree(c, "lib"), LIB_FILE_ERROR, "Is a directory");
        FAILS(lib_save_tree(c, NULL), LIB_BAD_ARGUMENT, "`path`");
    """
    run(module, body.replace("SIZE", str(len(good))))
    assert not list(Path().glob(".*partial"))
