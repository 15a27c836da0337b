// Derivatives of traced kernels. Buffers cross as the tracer's numbers for them.
#include "taichi/passes/autodiff/differentiate.h"
#include "taichi/passes/autodiff/forward.h"
#include "taichi/python/bindings.h"
#include "taichi/runtime/stack.h"

namespace taichi::python {
namespace {

using namespace passes::autodiff;
using ir::Function;
using ir::Op;

class Differentiator {
 public:
  // `twins` has a buffer, its twin and the twin's last indices. `stops` has a buffer and a block.
  Differentiator(Function& traced,
                 const std::vector<std::tuple<int, int, std::vector<int64_t>>>& twins,
                 const std::set<std::pair<int, uintptr_t>>& stops, bool report_reads,
                 bool report_writes, std::optional<int> key_slot)
      : traced_(std::exchange(traced, Function())) {
    for (const auto& [buffer, twin, component] : twins) {
      twins_[memory_of(traced_.buffers().at(buffer))] = {traced_.buffers().at(twin), component};
    }
    const auto is_stopped = [&](const Op& load) {
      for (const Op* op = &load; op != nullptr && !stops.empty(); op = op->block->owner) {
        if (stops.contains({load.buffer->id, reinterpret_cast<uintptr_t>(op->block)})) return true;
      }
      return false;
    };
    runtime::with_large_stack([&] {
      kernel_ = prepare(traced_, twins_, is_stopped, {report_reads, report_writes}, key_slot);
    });
  }

  Function forward() const {
    Function made;
    runtime::with_large_stack([&] { made = forward_mode(kernel_, twins_); });
    return made;
  }

  Function gradient() const {
    Function made;
    runtime::with_large_stack([&] { made = make_gradient(kernel_, twins_); });
    return made;
  }

  py::tuple taped(int ledger, int first_slot, bool saves_values) const {
    Taped made;
    runtime::with_large_stack([&] {
      made = make_taped(kernel_, twins_, {traced_.buffers().at(ledger), first_slot}, saves_values);
    });
    std::vector<std::pair<int, std::vector<int>>> accounts;
    for (const Account& account : made.plan.accounts) {
      const bool of_cells = account[0].kind == Need::visit || account[0].op->is_node_op();
      auto& entry =
          accounts.emplace_back(of_cells ? -1 : number_of(*account[0].buffer), std::vector<int>());
      for (const Need& need : account) entry.second.push_back(need.op->site);
    }
    return py::make_tuple(std::move(made.forward), std::move(made.backward), accounts,
                          made.plan.words);
  }

  // The buffer and the site of each op of the trace that is of one of these kinds.
  std::vector<std::pair<int, int>> find(const std::set<int>& kinds) const {
    std::vector<std::pair<int, int>> found;
    ir::walk(traced_.body(), [&](const Op& op) {
      if (kinds.contains(static_cast<int>(op.kind)) && op.buffer != nullptr &&
          !is_local(*op.buffer)) {
        found.emplace_back(op.buffer->id, op.site);
      }
    });
    return found;
  }

 private:
  int number_of(const ir::Buffer& buffer) const {
    return std::ranges::find_if(traced_.buffers(),
                                [&](const ir::Buffer& other) {
                                  return memory_of(other) == memory_of(buffer) &&
                                         other.type == buffer.type;
                                })
        ->id;
  }

  Function traced_;
  Twins twins_;
  Function kernel_;
};

}  // namespace

void bind_autodiff(py::module_& module) {
  static const py::handle error = py::exception<NoDerivative>(module, "NoDerivative").release();
  // NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 asks for this signature.
  py::register_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const NoDerivative& refusal) {
      py::set_error(error, py::make_tuple(refusal.what(), refusal.sites));
    }
  });

  py::class_<Differentiator>(module, "Differentiator")
      .def(py::init<Function&, const std::vector<std::tuple<int, int, std::vector<int64_t>>>&,
                    const std::set<std::pair<int, uintptr_t>>&, bool, bool, std::optional<int>>())
      .def("forward", &Differentiator::forward)
      .def("gradient", &Differentiator::gradient)
      .def("taped", &Differentiator::taped)
      .def("find", &Differentiator::find);
}

}  // namespace taichi::python
