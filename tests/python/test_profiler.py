import itertools
import json
import re

import pytest

import taichi as ti

PROGRAM = """
    import taichi as ti
    x = ti.field(ti.f32, 4096)

    @ti.kernel
    def relax(step: ti.template()):
        for i in x:
            x[i] = ti.sqrt(x[i] + i)
        for i in range(step, 4096):
            x[i] = x[i - step] + 1
        x[0] = 2
"""


@pytest.fixture(params=[ti.cpu, ti.vulkan], ids=["cpu", "vulkan"])
def relax(request, import_source):
    ti.init(request.param, enable_fallback=False, kernel_profiler=True)
    return import_source(PROGRAM).relax


def table(capsys, mode="count"):
    ti.kernel_profiler_print(mode)
    lines = capsys.readouterr().out.splitlines()
    return sorted(re.split(r"  +", line.partition("] ")[2]) for line in lines if "_kernel_" in line)


@pytest.mark.only_on("cpu")
def test_rows_give_the_line_and_the_lanes_even_from_the_cache(import_source, capsys):
    for is_cached in (False, True):
        ti.init(kernel_profiler=True, simd="sse4")
        ti.profiler.clear_scoped_profiler_info()
        import_source(PROGRAM).relax(1)
        first, second, third = table(capsys)
        assert first[:2] == ["relax_kernel_0_range_for", "program.py:7"]
        assert re.fullmatch(r"(4|8|16) lanes", first[2])
        assert second[1] == "program.py:9"
        assert second[2].endswith(
            "because an iteration may touch an element that a neighbour writes"
        )
        assert third == ["relax_kernel_2_serial", "program.py:6", "1 thread"]
        ti.profiler.print_scoped_profiler_info()
        steps = capsys.readouterr().out
        assert "relax [1x]" in steps
        assert "tracing" in steps
        assert ("code generation" in steps) != is_cached


def test_a_query_counts_the_launches_of_all_specialisations(relax, capsys):
    for step in (1, 1, 2048):
        relax(step)
    times = ti.profiler.query_kernel_profiler_info("relax")
    assert times.counter == 3
    assert 0 < times.min <= times.avg <= times.max
    assert 3 * times.avg == pytest.approx(1e3 * ti.profiler.get_kernel_profiler_total_time())
    assert len(table(capsys, "trace")) == 9
    ti.profiler.clear_kernel_profiler_info()
    assert ti.profiler.query_kernel_profiler_info("relax").counter == 0


def test_a_trace_has_tasks_in_order_and_steps_within_their_compilation(relax, tmp_path):
    ti.profiler.clear_scoped_profiler_info()
    relax(1)
    relax(1)
    ti.profiler.save_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    tracks = {event["args"]["name"]: event["tid"] for event in events if event["ph"] == "M"}
    tasks, (whole, *steps) = (
        [event for event in events if event["ph"] == "X" and event["tid"] == tracks[name]]
        for name in ("kernels", "compiling")
    )
    assert [task["args"]["line"] for task in tasks] == [f"program.py:{n}" for n in (7, 9, 6)] * 2
    for before, after in [*itertools.pairwise(tasks), *itertools.pairwise(steps)]:
        assert 0 <= before["ts"] <= before["ts"] + before["dur"] <= after["ts"] + 0.002
    assert (whole["name"], steps[0]["name"]) == ("relax", "tracing")
    assert sum(step["dur"] for step in steps) == pytest.approx(whole["dur"], abs=0.01)


@pytest.mark.only_on("cpu")
def test_records_are_bounded_and_counts_are_not():
    ti.init(kernel_profiler=True)
    x = ti.field(ti.i32, ())

    @ti.kernel
    def poke():
        x[None] += 1

    for _ in range(100_500):
        poke()
    assert ti.profiler.query_kernel_profiler_info("poke").counter == 100_500
    assert len(ti.lang.runtime.runtime.program.latest_events()) == 100_000


def test_hardware_counters_are_refused_aloud(capfd):
    assert ti.profiler.set_kernel_profiler_toolkit("default")
    assert not ti.profiler.set_kernel_profiler_toolkit("cupti")
    with ti.profiler.collect_kernel_profiler_metrics([ti.profiler.CuptiMetric("dram__bytes.sum")]):
        assert "".join(capfd.readouterr()).count("no CUPTI counters") == 2
