// The extension module `taichi.ui._imgui`. ImGui ends the process on a misuse, so ui/imgui.py
// checks each call first.
#include <imgui.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "taichi/ui/imgui/context.h"

namespace py = pybind11;

namespace taichi::ui {
namespace {

using Pair = std::array<float, 2>;
using Color = std::array<float, 3>;

py::tuple end_frame(const WidgetContext& context) {
  const WidgetTriangles made = context.end_frame();
  const auto array = [](const std::vector<float>& numbers) {
    return py::array_t<float>(std::ssize(numbers), numbers.data());
  };
  py::list batches;
  for (const auto& [first, count, box] : made.batches)
    batches.append(py::make_tuple(first, count, box));
  return py::make_tuple(array(made.positions), array(made.places), array(made.colors), batches);
}

void bind_widgets(py::module_& module) {
  module.def("begin", [](const char* name, Pair corner, Pair size) {
    ImGui::SetNextWindowPos({corner[0], corner[1]}, ImGuiCond_Once);
    ImGui::SetNextWindowSize({size[0], size[1]}, ImGuiCond_Once);
    ImGui::Begin(name);
  });
  module.def("end", &ImGui::End);
  module.def("text", [](const char* text, Color color) {
    ImGui::TextColored({color[0], color[1], color[2], 1}, "%s", text);
  });
  module.def("button", [](const char* label) { return ImGui::Button(label); });
  module.def("checkbox", [](const char* label, bool value) {
    ImGui::Checkbox(label, &value);
    return value;
  });
  module.def("slider_int", [](const char* label, int value, int least, int most) {
    ImGui::SliderInt(label, &value, least, most);
    return value;
  });
  module.def("slider_float", [](const char* label, double value, double least, double most) {
    ImGui::SliderScalar(label, ImGuiDataType_Double, &value, &least, &most, "%.3f");
    return value;
  });
  module.def("color_edit", [](const char* label, Color color) {
    return ImGui::ColorEdit3(label, color.data()) ? std::optional(color) : std::nullopt;
  });
}

}  // namespace

PYBIND11_MODULE(_imgui, module) {
  py::class_<WidgetContext>(module, "Context")
      .def(py::init<>())
      .def("select", &WidgetContext::select)
      .def("font",
           [](const WidgetContext& context) {
             const auto [pixels, rows, columns] = context.font();
             return py::array_t<uint32_t>({rows, columns}, pixels);
           })
      .def("begin_frame",
           [](const WidgetContext& context, Pair size, Pair cursor, Pair wheel,
              const std::set<std::string>& held, const std::string& typed,
              float seconds) { context.begin_frame({size, cursor, wheel, held, typed, seconds}); })
      .def("end_frame", &end_frame);
  bind_widgets(module);
}

}  // namespace taichi::ui
