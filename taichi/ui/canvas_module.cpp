// The extension module `taichi.ui._canvas`. Its positions run from 0 to 1.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <cstring>

#include "taichi/ui/canvas/canvas.h"

namespace py = pybind11;

namespace taichi::ui {
namespace {

constexpr int kPrefetchDistance = 3;

template <class Number>
using Array = py::array_t<Number, 0>;  // Of any strides.

template <class Number>
ImageView<Number> view(const Array<Number>& image) {
  const auto extent = [&](int axis) { return static_cast<int>(image.shape(axis)); };
  return {reinterpret_cast<const std::byte*>(image.data()),
          extent(0),
          extent(1),
          extent(2),
          image.strides(0),
          image.strides(1),
          image.strides(2)};
}

Point in_pixels(const Canvas& canvas, double x, double y) {
  return {x * canvas.width(), y * canvas.height()};
}

// Gives a function from a shape's number to its point.
auto points(const Canvas& canvas, const Array<float>& array, py::ssize_t count) {
  if (array.shape(0) != count || array.shape(1) != 2) throw py::value_error("Too few points.");
  return [&canvas, rows = array.unchecked<2>()](py::ssize_t k) {
    return in_pixels(canvas, rows(k, 0), rows(k, 1));
  };
}

void circles(Canvas& canvas, const Array<float>& centres, const Array<float>& radii,
             const Array<uint32_t>& colors) {
  const auto centre = points(canvas, centres, colors.size());
  for (py::ssize_t k = 0; k < colors.size(); ++k) {
    if (k + kPrefetchDistance < colors.size()) canvas.prefetch(centre(k + kPrefetchDistance));
    canvas.circle(centre(k), radii.at(k), unpack_color(colors.at(k)));
  }
}

void lines(Canvas& canvas, const Array<float>& begins, const Array<float>& ends,
           const Array<float>& radii, const Array<uint32_t>& colors) {
  const auto begin = points(canvas, begins, colors.size());
  const auto end = points(canvas, ends, colors.size());
  for (py::ssize_t k = 0; k < colors.size(); ++k) {
    canvas.line(begin(k), end(k), radii.at(k), unpack_color(colors.at(k)));
  }
}

void triangles(Canvas& canvas, const Array<float>& firsts, const Array<float>& seconds,
               const Array<float>& thirds, const Array<uint32_t>& colors) {
  const auto a = points(canvas, firsts, colors.size());
  const auto b = points(canvas, seconds, colors.size());
  const auto c = points(canvas, thirds, colors.size());
  for (py::ssize_t k = 0; k < colors.size(); ++k) {
    canvas.triangle(a(k), b(k), c(k), unpack_color(colors.at(k)));
  }
}

template <class Number>
void set_image(Canvas& canvas, const Array<Number>& image) {
  canvas.set_image(view(image));
}

Array<float> copy_pixels(Canvas& canvas) {
  Array<float> copy({canvas.width(), canvas.height(), 4});
  std::memcpy(copy.mutable_data(), canvas.pixels().data(), canvas.pixels().size_bytes());
  return copy;
}

Array<uint32_t> pack(Canvas& canvas, int width, int height) {
  Array<uint32_t> rows({height, width});
  canvas.pack(rows.mutable_data(), width, height);
  return rows;
}

}  // namespace

PYBIND11_MODULE(_canvas, module) {
  py::class_<Canvas>(module, "Canvas")
      .def(py::init<int, int>())
      .def("clear", [](Canvas& canvas, uint32_t color) { canvas.clear(unpack_color(color)); })
      .def("set_image", &set_image<uint8_t>, py::arg().noconvert())
      .def("set_image", &set_image<float>, py::arg().noconvert())
      .def("set_image", &set_image<double>, py::arg().noconvert())
      .def("circle",
           [](Canvas& canvas, double x, double y, float radius, uint32_t color) {
             canvas.circle(in_pixels(canvas, x, y), radius, unpack_color(color));
           })
      .def("line",
           [](Canvas& canvas, double ax, double ay, double bx, double by, float radius,
              uint32_t color) {
             canvas.line(in_pixels(canvas, ax, ay), in_pixels(canvas, bx, by), radius,
                         unpack_color(color));
           })
      .def("triangle",
           [](Canvas& canvas, double ax, double ay, double bx, double by, double cx, double cy,
              uint32_t color) {
             canvas.triangle(in_pixels(canvas, ax, ay), in_pixels(canvas, bx, by),
                             in_pixels(canvas, cx, cy), unpack_color(color));
           })
      .def("stencil",
           [](Canvas& canvas, double left, double bottom, const Array<uint8_t>& mask,
              uint32_t color) { canvas.stencil({left, bottom}, view(mask), unpack_color(color)); })
      .def("circles", &circles)
      .def("lines", &lines)
      .def("triangles", &triangles)
      .def("copy_pixels", &copy_pixels)
      .def("pack", &pack);
}

}  // namespace taichi::ui
