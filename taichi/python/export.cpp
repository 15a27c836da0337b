// What `ti.aot` needs of the compiler.
#include "taichi/compiler/export/glue.h"
#include "taichi/compiler/export/static_library.h"
#include "taichi/compiler/export/variants.h"
#include "taichi/python/bindings.h"
#include "taichi/python/locks.h"
#include "taichi/python/traced.h"
#include "taichi/python/trees.h"
#include "taichi/runtime/stack.h"

namespace taichi::python {
namespace {

using namespace compiler;

Variants compile(const std::vector<ir::Function*>& functions, int slots, const Options& options,
                 int platform, bool minor) {
  const Traced traced = take_traced(functions, slots);
  const WithoutPython unlocked;
  Variants variants;
  runtime::with_large_stack(
      [&] { variants = compile_variants(traced, options, Platform(platform), minor); });
  return variants;
}

py::bytes describe_storage(const runtime::Memory& memory) {
  runtime::embed::Storage storage{memory.size()};
  if (const auto* const heap = dynamic_cast<const SparseHeap*>(&memory))
    storage.heap = {heap->plan};
  return runtime::to_bytes(storage);
}

py::bytes link(int platform, const std::string& description,
               const std::vector<const Variants*>& kernels,
               const std::vector<std::tuple<std::string, int64_t, std::vector<int>>>& functions,
               const std::string& runtime) {
  std::vector<Entry> entries;
  for (const auto& [symbol, number, parameters] : functions) {
    Entry& entry = entries.emplace_back(symbol, number);
    for (const int code : parameters) entry.parameters.push_back(runtime::Element(code));
  }
  std::vector<std::string> symbols;
  std::vector<std::string> objects(1);
  for (const Variants* kernel : kernels) {
    symbols.insert(symbols.end(), kernel->task_symbols.begin(), kernel->task_symbols.end());
    objects.insert(objects.end(), kernel->objects.begin(), kernel->objects.end());
  }
  objects[0] = compile_glue(Platform(platform), description, symbols, entries);
  return make_static_library(objects, runtime);
}

}  // namespace

void bind_export(py::module_& module) {
  py::class_<Variants>(module, "Variants")
      .def(py::init(&compile))
      .def_readonly("written_slots", &Variants::written_slots)
      .def("describe",
           [](const Variants& variants) { return py::bytes(runtime::to_bytes(variants.list)); });
  module.def("describe_storage", &describe_storage);
  module.def("link_library", &link);
}

}  // namespace taichi::python
