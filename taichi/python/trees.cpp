// Sparse trees: their layouts, and their heaps.
#include "taichi/python/trees.h"

#include "taichi/compiler/plan_heap.h"
#include "taichi/compiler/program.h"
#include "taichi/python/bindings.h"
#include "taichi/python/locks.h"

namespace taichi::python {
namespace {

using NodeRow =
    std::tuple<int, int, std::vector<std::pair<int, int64_t>>, int64_t, int64_t, int64_t>;

std::shared_ptr<SparseHeap> make_heap(std::shared_ptr<compiler::Program> program,
                                      const std::vector<NodeRow>& rows, int64_t root_bytes) {
  ir::Tree tree;
  for (const auto& [kind, parent, splits, offset, cell_bytes, size] : rows) {
    ir::Node& node =
        tree.nodes.emplace_back(ir::Node{ir::NodeKind(kind), parent, {}, offset, cell_bytes, size});
    for (const auto& [axis, extent] : splits) node.splits.push_back({axis, extent});
  }
  const runtime::HeapPlan plan = compiler::plan_heap(tree, root_bytes);
  auto made = std::make_shared<SparseHeap>();
  made->plan = plan;
  made->tree = std::move(tree);
  run_with_program_lock(program->mutex(), [&] { made->heap = program->device().make_heap(plan); });
  made->program = std::move(program);
  return made;
}

// The bytes that have been handed out, and how many of them wait to be used again.
std::pair<size_t, int64_t> count_bytes(const SparseHeap& heap) {
  std::vector<int32_t> words;
  run_with_program_lock(heap.program->mutex(), [&] { words = heap.heap->read_header(); });
  int64_t spare = 0;
  for (int node = 0; node < heap.tree.size(); ++node) {
    const int64_t blocks = std::max(words[ir::header::word(node, ir::header::free)], 0) +
                           words[ir::header::word(node, ir::header::retired)];
    spare += blocks * heap.tree[node].block_units() * ir::kBlockUnit;
  }
  return {runtime::read_as<runtime::HeapHeader>(words.data()).used_bytes() - heap.tree[0].offset,
          spare};
}

}  // namespace

void bind_trees(py::module_& module) {
  module.attr("node_names") = ir::kNodeNames;
  py::class_<SparseHeap, runtime::Memory, std::shared_ptr<SparseHeap>>(module, "Heap")
      .def(py::init(&make_heap))
      .def("count_bytes", &count_bytes)
      .def("clear", [](SparseHeap& heap) {
        run_with_program_lock(heap.program->mutex(), [&] { heap.heap->clear(); });
      });
}

}  // namespace taichi::python
