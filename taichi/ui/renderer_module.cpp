// The extension module `taichi.ui._renderer`. It needs no library of X11.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <unistd.h>

#include <bit>

#include "taichi/runtime/device.h"
#include "taichi/ui/renderer/renderer.h"

namespace py = pybind11;

namespace taichi::ui {
namespace {

using DrawTuple =
    std::tuple<int, bool, uint32_t, uint32_t, uint32_t, std::array<int, 4>, std::string>;

std::shared_ptr<Renderer> open(const std::optional<py::capsule>& shared,
                               std::optional<int> device) {
  auto connection = shared ? *shared->get_pointer<std::shared_ptr<Connection>>()
                           : std::make_shared<Connection>(device, false);
  // In a forked child it would wait for the driver's threads, which do not exist there.
  return {new Renderer(std::move(connection)), [owner = getpid()](const Renderer* renderer) {
            if (getpid() == owner) delete renderer;
          }};
}

void draw(Renderer& renderer, std::array<uint32_t, 2> size, std::array<float, 3> background,
          const std::vector<std::string>& stages, const std::vector<DrawTuple>& given) {
  std::vector<Draw> draws;
  draws.reserve(given.size());
  for (const auto& [style, has_depth, stage, vertices, instances, box, constants] : given) {
    const VkRect2D scissor{{box[0], box[1]},
                           {uint32_t(box[2] - box[0]), uint32_t(box[3] - box[1])}};
    draws.push_back(
        {static_cast<Style>(style), has_depth, stage, vertices, instances, scissor, constants});
  }
  renderer.draw({size[0], size[1]}, background, stages, draws);
}

template <class Pixel, VkImageAspectFlags aspect>
py::array_t<Pixel> read(Renderer& renderer) {
  const auto* const pixels = reinterpret_cast<const Pixel*>(renderer.read(aspect).data());
  return py::array_t<Pixel>({renderer.size().height, renderer.size().width}, pixels);
}

}  // namespace

PYBIND11_MODULE(_renderer, module) {
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const runtime::DeviceError& error) {
      py::set_error(py::module_::import("taichi.lang.exception").attr("TaichiDeviceError"),
                    error.what());
    }
  });
  py::class_<Renderer, std::shared_ptr<Renderer>>(module, "Renderer")
      .def(py::init(&open))
      .def("instance_for_surfaces",
           [](const Renderer& renderer) {
             return std::bit_cast<uintptr_t>(renderer.instance_for_surfaces());
           })
      .def("attach",
           [](Renderer& renderer, uintptr_t surface, bool vsync) {
             return renderer.attach(std::bit_cast<VkSurfaceKHR>(surface), vsync);
           })
      .def("upload",
           [](Renderer& renderer, const py::array_t<uint32_t, py::array::c_style>& words) {
             return renderer.upload(std::as_bytes(std::span(words.data(), words.size())));
           })
      .def("draw", &draw)
      .def("colors", &read<uint32_t, VK_IMAGE_ASPECT_COLOR_BIT>)
      .def("depths", &read<float, VK_IMAGE_ASPECT_DEPTH_BIT>)
      .def("present", &Renderer::present);
}

}  // namespace taichi::ui
