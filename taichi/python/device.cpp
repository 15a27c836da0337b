// Python's way to a device: memory, waiting, and what kernels report.
#include <pybind11/numpy.h>

#include "taichi/compiler/program.h"
#include "taichi/python/bindings.h"
#include "taichi/python/locks.h"
#include "taichi/runtime/gpu/device.h"

namespace taichi::python {
namespace {

using compiler::Program;
using runtime::Memory;
using runtime::gpu::Spot;

using Bytes = py::array_t<uint8_t, py::array::c_style>;

void sync(Program& program) {
  runtime::Context context(false);
  run_with_program_lock(program.mutex(), [&] { program.device().sync(context); });
  deliver(context);
}

std::shared_ptr<Memory> allocate(Program& program, size_t bytes) {
  if (program.options().arch == compiler::Arch::cpu) return program.device().allocate(bytes);
  std::shared_ptr<Memory> memory;
  run_with_program_lock(program.mutex(), [&] { memory = program.device().allocate(bytes); });
  return memory;
}

Spot spot_of(const Memory& memory, size_t offset, size_t bytes) {
  if (offset > memory.size() || bytes > memory.size() - offset)
    throw std::out_of_range("a transfer leaves its memory");
  return dynamic_cast<const runtime::gpu::Block&>(memory).spot() + offset;
}

// What the host reads may be the work of a faulty kernel, so its fault is raised first.
template <class Work>
void transfer(Program& program, const Work& work) {
  auto& device = dynamic_cast<runtime::gpu::Device&>(program.device());
  runtime::Context context(false);
  run_with_program_lock(program.mutex(), [&] {
    work(device.queue());
    if (device.has_reports()) device.sync(context);
  });
  deliver(context);
}

void download(Program& program, const Memory& memory, size_t offset, Bytes& bytes) {
  const auto host = std::as_writable_bytes(std::span(bytes.mutable_data(), bytes.size()));
  const Spot spot = spot_of(memory, offset, host.size());
  const bool is_shared = memory.shared();
  transfer(program,
           [&](auto& queue) { is_shared ? queue.fetch(host, spot) : queue.download(host, spot); });
}

void upload(Program& program, const Memory& memory, size_t offset, const Bytes& bytes) {
  const auto host = std::as_bytes(std::span(bytes.data(), bytes.size()));
  const Spot spot = spot_of(memory, offset, host.size());
  transfer(program, [&](auto& queue) { queue.upload(spot, host); });
}

void fill(Program& program, const Memory& memory, size_t offset, size_t bytes, uint32_t pattern) {
  const Spot spot = spot_of(memory, offset, bytes);
  transfer(program, [&](auto& queue) { queue.fill(spot, bytes, pattern); });
}

void copy(Program& program, const Memory& to, size_t to_offset, const Memory& from,
          size_t from_offset, size_t bytes) {
  const Spot target = spot_of(to, to_offset, bytes);
  const Spot source = spot_of(from, from_offset, bytes);
  transfer(program, [&](auto& queue) { queue.copy(target, source, bytes); });
}

// For the module that draws, which is built with this one.
py::object share_vulkan(const Program& program) {
  using Shared = decltype(program.vulkan_connection());
  if (!program.vulkan_connection()) return py::none();
  return py::capsule(new Shared(program.vulkan_connection()),
                     [](void* shared) { delete static_cast<Shared*>(shared); });
}

}  // namespace

py::object find_reporter() {
  return py::module_::import("taichi.lang.kernels.reports").attr("deliver");
}

void deliver(const runtime::Context& context, runtime::Word tag, const py::object& reporter) {
  if (!context.first_fault() && context.prints().empty()) return;
  py::list reports;
  const auto add = [&](const runtime::Report& item) {
    const py::bytes words(reinterpret_cast<const char*>(item.values.data()),
                          item.values.size() * sizeof(runtime::Word));
    reports.append(py::make_tuple(item.tag != 0 ? item.tag : tag, item.fault, item.site, words));
  };
  for (const runtime::Report& print : context.prints()) add(print);
  if (const auto& fault = context.first_fault()) add(*fault);
  unless_error(invoke(reporter ? reporter : find_reporter(), reports));
}

void bind_device(py::module_& module) {
  py::register_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const runtime::DeviceError& error) {
      py::set_error(py::module_::import("taichi.lang.exception").attr("TaichiDeviceError"),
                    error.what());
    }
  });
  py::class_<runtime::gpu::Replayer>(module, "Replayer")
      .def(py::init<>())
      .def_property_readonly(
          "is_recorded",
          [](const runtime::gpu::Replayer& replayer) { return replayer.recording != nullptr; })
      .def("begin",
           [](runtime::gpu::Replayer&, Program& program) {
             transfer(program, [](auto& queue) { queue.begin_graph(); });
           })
      .def("end", [](runtime::gpu::Replayer& replayer, Program& program) {
        transfer(program, [&](auto& queue) { queue.end_graph(replayer); });
      });
  module.def("sync", &sync);
  module.def("share_vulkan", &share_vulkan);
  module.def("address_of",
             [](const Memory& memory) { return reinterpret_cast<uintptr_t>(memory.data()); });
  module.def("allocate", &allocate);
  module.def("download", &download, py::arg(), py::arg(), py::arg(), py::arg().noconvert());
  module.def("upload", &upload);
  module.def("fill", &fill);
  module.def("copy", &copy);
}

}  // namespace taichi::python
