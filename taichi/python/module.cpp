#include "taichi/ir/error.h"
#include "taichi/python/bindings.h"

PYBIND11_MODULE(_core, module) {
  using namespace taichi::python;
  py::register_exception<taichi::ir::Refusal>(module, "Refusal");
  py::register_exception<taichi::ir::InternalError>(module, "InternalError");
  bind_builder(module);
  bind_autodiff(module);
  bind_cells(module);
  bind_program(module);
  bind_device(module);
  bind_trees(module);
  bind_launcher(module);
  bind_export(module);
}
