// `x[i, j]` from Python. Plain integers in range are served here, and all else by Python methods.
#include "taichi/python/cells.h"

#include "taichi/python/bindings.h"
#include "taichi/python/numbers.h"

namespace taichi::python {
namespace {

using runtime::Memory;

// While any thread traces, Python's methods serve all, and refuse a kernel's helpers.
int open_traces = 0;

std::byte* locate(const Cells& cells, PyObject* key) {
  if (open_traces > 0 || !cells.allocation || !cells.allocation->is_host()) return nullptr;
  const bool is_tuple = PyTuple_CheckExact(key);
  const Py_ssize_t count = is_tuple ? PyTuple_GET_SIZE(key) : key == Py_None ? 0 : 1;
  if (count != std::ssize(cells.axes) - cells.component_axes) return nullptr;
  int64_t offset = 0;
  for (Py_ssize_t k = 0; k < count; ++k) {
    PyObject* const item = is_tuple ? PyTuple_GET_ITEM(key, k) : key;
    if (!PyLong_CheckExact(item)) return nullptr;
    int overflow = 0;
    const int64_t index = PyLong_AsLongLongAndOverflow(item, &overflow);
    const auto [first, extent, stride] = cells.axes[k];
    if (overflow != 0 || index < first || index >= first + extent) return nullptr;
    offset += (index - first) * stride;
  }
  return cells.origin + offset * runtime::bytes_of(cells.element);
}

PyObject* get_item(PyObject* self, PyObject* key) {
  return run_slot<PyObject*>(nullptr, [&] {
    const auto& cells = value_of<const Cells>(self);
    const std::byte* const address = locate(cells, key);
    if (address == nullptr) return invoke(py::handle(self).attr("_read"), key).release().ptr();
    if (cells.component_axes == 0) return to_python(cells.element, address);
    const py::int_ offset(address - cells.allocation->data());
    return invoke(py::handle(self).attr("_read_at"), offset).release().ptr();
  });
}

int set_item(PyObject* self, PyObject* key, PyObject* value) {
  return run_slot(-1, [&] {
    if (value == nullptr)
      throw py::type_error("an element of a field or ndarray cannot be deleted");
    const auto& cells = value_of<const Cells>(self);
    if (const std::byte* at = cells.component_axes > 0 ? locate(cells, key) : nullptr) {
      const py::int_ offset(at - cells.allocation->data());
      invoke(py::handle(self).attr("_write_at"), offset, value);
      return 0;
    }
    // Converting a subclass can run Python code, which might free the memory.
    const bool is_plain = PyFloat_CheckExact(value) || PyLong_CheckExact(value);
    const std::shared_ptr<Memory> pin = is_plain ? nullptr : cells.allocation;
    std::byte* const address =
        PyFloat_Check(value) || PyLong_Check(value) ? locate(cells, key) : nullptr;
    if (address == nullptr || !from_python(cells.element, address, value)) {
      invoke(py::handle(self).attr("_write"), key, value);
    }
    return 0;
  });
}

void bind(Cells& cells, std::shared_ptr<Memory> allocation, size_t byte_offset, int element,
          const std::vector<std::array<int64_t, 3>>& axes, int component_axes, bool is_ndarray) {
  cells = {.origin = allocation->data() + byte_offset,
           .element = static_cast<runtime::Element>(element),
           .component_axes = component_axes,
           .is_ndarray = is_ndarray};
  cells.allocation = std::move(allocation);
  for (const auto& [first, extent, stride] : axes) cells.axes.push_back({first, extent, stride});
}

}  // namespace

void bind_cells(py::module_& module) {
  py::class_<Memory, std::shared_ptr<Memory>>(module, "Allocation", py::buffer_protocol())
      .def_property_readonly("is_host", &Memory::is_host)
      .def_property_readonly("size", &Memory::size)
      .def_property_readonly(
          "address", [](Memory& memory) { return reinterpret_cast<uintptr_t>(memory.share()); })
      .def("retire", &Memory::retire)
      .def_buffer([](const Memory& memory) {
        return py::buffer_info(reinterpret_cast<uint8_t*>(memory.data()),
                               static_cast<py::ssize_t>(memory.is_host() ? memory.size() : 0));
      });

  py::class_<Cells>(module, "Cells", py::custom_type_setup([](PyHeapTypeObject* type) {
                      type->as_mapping.mp_subscript = get_item;
                      type->as_mapping.mp_ass_subscript = set_item;
                    }))
      .def(py::init<>())
      .def("_bind", &bind)
      .def("_unbind", [](Cells& cells) { cells = {}; });
  module.def("count_traces", [](int more) { open_traces += more; });
}

}  // namespace taichi::python
