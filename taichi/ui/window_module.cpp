// The extension module `taichi.ui._window`.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "taichi/ui/window/show_pixels.h"
#include "taichi/ui/window/window.h"

namespace py = pybind11;

namespace taichi::ui {
namespace {

py::list take_events(Window& window) {
  py::list events;
  for (const Event& event : window.take_events()) {
    events.append(
        py::make_tuple(static_cast<int>(event.type), event.key, event.cursor, event.wheel));
  }
  return events;
}

void show(const Window& window, const py::array_t<uint32_t, py::array::c_style>& rows) {
  show_pixels(window, rows.data(), static_cast<int>(rows.shape(1)),
              static_cast<int>(rows.shape(0)));
}

}  // namespace

PYBIND11_MODULE(_window, module) {
  py::class_<Window>(module, "Window")
      .def(py::init<const std::string&, int, int, bool>())
      .def("size", &Window::size)
      .def("set_title", &Window::set_title)
      .def("set_free", &Window::set_free)
      .def("create_surface", &Window::create_surface)
      .def("typed", &Window::typed)
      .def("take_events", &take_events)
      .def("show", &show);
}

}  // namespace taichi::ui
