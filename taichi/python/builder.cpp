// The tracer's way into the IR. Values, buffers, types and kinds of op cross as plain integers.
#include "taichi/ir/builder.h"

#include <ranges>
#include <unordered_map>

#include "taichi/ir/error.h"
#include "taichi/ir/verify.h"
#include "taichi/python/bindings.h"
#include "taichi/python/trees.h"

namespace taichi::python {
namespace {

using namespace ir;
using Ids = std::vector<int>;
using Pair = std::pair<int64_t, int>;  // A Size: its value, or a slot.

// LLVM takes about a minute for this many.
constexpr size_t kMaxOps = 2'000'000;

Scalar scalar(int type) { return static_cast<Scalar>(type); }

class TraceBuilder {
 public:
  explicit TraceBuilder(bool fast_math) : b_(fast_math) {}

  int depth() const { return b_.depth(); }
  // Tells the open block from any other.
  uintptr_t block() const { return reinterpret_cast<uintptr_t>(&b_.block_at(b_.depth())); }
  Function finish() { return b_.finish(); }

  int integer(int type, const py::int_& value) {
    return b_.integer(scalar(type), PyLong_AsUnsignedLongLongMask(value.ptr()))->id;
  }

  int real(int type, double value) { return b_.real(scalar(type), value)->id; }

  py::object constant_of(int id) {
    const Op& op = b_.function().op(id);
    if (!op.is_constant()) return py::none();
    if (op.type.is_float()) return py::float_(op.real());
    return op.type.is_signed() ? py::int_(op.imm) : py::int_(static_cast<uint64_t>(op.imm));
  }

  int emit(int kind, int type, const Ids& operands, int64_t imm, int site) {
    return emit_checked(kind, scalar(type), values(operands), {.imm = imm, .site = site});
  }

  int unary(int kind, int type, int x) { return emit_checked(kind, scalar(type), {value(x)}, {}); }

  int binary(int kind, int type, int x, int y) {
    return emit_checked(kind, scalar(type), {value(x), value(y)}, {});
  }

  int declare(int type, const std::vector<int64_t>& shape, int depth) {
    const Buffer* const buffer = b_.declare(Buffer::local(scalar(type), shape), depth);
    homes_[buffer] = &b_.block_at(depth);
    return buffer->id;
  }

  int declare_for_block(int type, const std::vector<int64_t>& shape) {
    Buffer buffer = Buffer::local(scalar(type), shape);
    buffer.storage = Storage::block;
    const Buffer* const declared = b_.declare(std::move(buffer));
    homes_[declared] = &b_.block_at(depth());
    return declared->id;
  }

  int collective(int type, const Ids& operands, int what, int combiner) {
    return emit_checked(int(OpKind::collective), scalar(type), values(operands),
                        {.imm = what, .combiner = OpKind(combiner)});
  }

  int add_buffer(bool is_array, int type,
                 const std::vector<std::vector<std::pair<Pair, Pair>>>& axes, int slot,
                 int overlaps, bool strided, bool aligned) {
    Buffer buffer{.storage = is_array ? Storage::array : Storage::field,
                  .type = scalar(type),
                  .slot = slot,
                  .overlaps = overlaps,
                  .strided = strided,
                  .aligned = aligned};
    for (const auto& digits : axes) {
      Axis& axis = buffer.axes.emplace_back();
      for (const auto& [extent, stride] : digits) {
        axis.push_back({{extent.first, extent.second}, {stride.first, stride.second}});
      }
    }
    return b_.function().add_buffer(std::move(buffer))->id;
  }

  // A kernel and its routines see the same trees, in which `freeze` may still change nodes.
  void share_trees(const TraceBuilder& other) { trees_ = other.trees_; }

  void freeze(const SparseHeap& heap, int slot, int node) {
    tree_of(heap, slot)->nodes.at(node).frozen = true;
  }

  int add_sparse_buffer(const SparseHeap& heap, int slot, int node, int64_t offset, int type,
                        const std::vector<int64_t>& shape, const std::vector<int64_t>& components) {
    Buffer buffer = Buffer::local(scalar(type), components);
    for (const int64_t extent : std::views::reverse(shape))
      buffer.axes.insert(buffer.axes.begin(), Axis{{{extent}, {0}}});
    buffer.storage = Storage::field;
    buffer.slot = slot;
    buffer.tree = tree_of(heap, slot);
    buffer.node = node;
    buffer.offset = offset;
    return b_.function().add_buffer(std::move(buffer))->id;
  }

  // Any op that takes a buffer, with a guard that is true.
  int emit_on(int kind, int type, int buffer, const Ids& operands, int site) {
    Values guarded = values(operands);
    guarded.insert(guarded.begin(), b_.boolean(true));
    return emit_checked(kind, scalar(type), guarded,
                        {.buffer = &b_.function().buffers().at(buffer), .site = site});
  }

  // Reaches every element whose first indices are `indices`, in row-major order: loads them if
  // there are no `values`, and otherwise stores these, or folds them in by `combiner`.
  Ids access(int buffer_id, const Ids& indices, const Ids& written, int combiner, int site) {
    const Buffer& buffer = b_.function().buffers().at(buffer_id);
    if (const auto home = homes_.find(&buffer); home != homes_.end()) require_open(*home->second);
    const auto kind = written.empty() ? OpKind::load
                      : combiner == 0 ? OpKind::store
                                      : OpKind::atomic;
    const Type type = kind == OpKind::store ? Scalar::none : buffer.type;
    const Attributes attributes{
        .buffer = &buffer, .combiner = static_cast<OpKind>(combiner), .site = site};
    Values operands = values(indices);
    const size_t fixed = operands.size();
    operands.resize(buffer.axes.size());
    operands.insert(operands.begin(), written.empty() ? 1 : 2, b_.boolean(true));
    const auto components = std::span(operands).last(buffer.axes.size() - fixed);

    int64_t count = 1;
    const auto extent = [&](size_t k) {
      return constant_extent(buffer.axes[fixed + k]).value_or(0);
    };
    for (size_t k = 0; k < components.size(); ++k) count *= extent(k);
    Ids results;
    for (int64_t element = 0; element < count; ++element) {
      int64_t rest = element;
      for (size_t k = components.size(); k-- > 0; rest /= extent(k)) {
        components[k] = b_.integer(Scalar::i32, rest % extent(k));
      }
      if (!written.empty()) operands[1] = value(written.at(element));
      results.push_back(emit_checked(static_cast<int>(kind), type, operands, attributes));
    }
    return results;
  }

  int add_passed_words(int64_t count) {
    Buffer words = Buffer::local(Scalar::u64, {count});
    words.storage = Storage::passed;
    return b_.function().add_buffer(std::move(words))->id;
  }

  void call(int routine, int words, int site) {
    b_.emit(OpKind::call, {}, {},
            {.imm = routine, .buffer = &b_.function().buffers().at(words), .site = site});
  }

  Ids open(int kind, const Ids& operands, int64_t imm, int site, int node) {
    const Buffer* const buffer = node < 0 ? nullptr : &b_.function().buffers().at(node);
    Ids params;
    for (const Op* param : b_.open(static_cast<OpKind>(kind), values(operands),
                                   {.imm = imm, .buffer = buffer, .site = site})) {
      params.push_back(param->id);
    }
    return params;
  }

  void open_else() { b_.open_else({}); }
  void close(const Ids& yields) { b_.close(values(yields)); }
  void discard(int depth) { b_.discard(depth); }

 private:
  static void require_open(const Block& block) {
    if (block.open) return;
    throw Refusal(
        "this value was computed inside a loop or branch that has ended, and reached here through "
        "a Python object: assign it to a variable that is declared before the loop or branch");
  }

  const std::shared_ptr<Tree>& tree_of(const SparseHeap& heap, int slot) {
    std::shared_ptr<Tree>& tree = (*trees_)[slot];
    if (!tree) {
      tree = std::make_shared<Tree>(heap.tree);
      tree->slot = slot;
    }
    return tree;
  }

  Op* value(int id) {
    Op& op = b_.function().op(id);
    require_open(*op.block);
    return &op;
  }

  Values values(const Ids& ids) {
    Values ops;
    ops.reserve(ids.size() + 2);
    for (const int id : ids) ops.push_back(value(id));
    return ops;
  }

  int emit_checked(int kind, Type type, Values operands, const Attributes& attributes) {
    if (b_.function().op_count() > kMaxOps) {
      throw Refusal("the kernel unrolls to more than " + std::to_string(kMaxOps) +
                    " operations: turn a `ti.static` loop into an ordinary one");
    }
    Op op;
    static_cast<Attributes&>(op) = attributes;
    op.kind = static_cast<OpKind>(kind);
    op.type = type;
    op.operands = std::move(operands);
    if (const char* rule = broken_rule(op))
      throw InternalError(std::string("the tracer broke the rule that ") + rule);
    const Op* const result = b_.emit(op.kind, type, std::move(op.operands), attributes);
    return result != nullptr ? result->id : -1;
  }

  using Trees = std::map<int, std::shared_ptr<Tree>>;

  Builder b_;
  std::shared_ptr<Trees> trees_ = std::make_shared<Trees>();
  std::unordered_map<const Buffer*, const Block*> homes_;  // Of variables.
};

}  // namespace

void bind_builder(py::module_& module) {
  py::dict kinds;
  for (size_t kind = 0; kind < kOps.size(); ++kind) kinds[py::str(kOps[kind].name)] = kind;
  module.attr("op_kinds") = kinds;
  module.attr("scalar_names") = kScalarNames;

  const py::class_<Function> function(module, "Function");
  py::class_<TraceBuilder>(module, "Builder")
      .def(py::init<bool>())
      .def("depth", &TraceBuilder::depth)
      .def("finish", &TraceBuilder::finish)
      .def("integer", &TraceBuilder::integer)
      .def("real", &TraceBuilder::real)
      .def("constant_of", &TraceBuilder::constant_of)
      .def("emit", &TraceBuilder::emit)
      .def("unary", &TraceBuilder::unary)
      .def("binary", &TraceBuilder::binary)
      .def("declare", &TraceBuilder::declare)
      .def("declare_for_block", &TraceBuilder::declare_for_block)
      .def("collective", &TraceBuilder::collective)
      .def("add_buffer", &TraceBuilder::add_buffer)
      .def("share_trees", &TraceBuilder::share_trees)
      .def("freeze", &TraceBuilder::freeze)
      .def("add_sparse_buffer", &TraceBuilder::add_sparse_buffer)
      .def("emit_on", &TraceBuilder::emit_on)
      .def("block", &TraceBuilder::block)
      .def("access", &TraceBuilder::access)
      .def("add_passed_words", &TraceBuilder::add_passed_words)
      .def("call", &TraceBuilder::call)
      .def("open", &TraceBuilder::open, py::arg(), py::arg(), py::arg(), py::arg(),
           py::arg("node") = -1)
      .def("open_else", &TraceBuilder::open_else)
      .def("close", &TraceBuilder::close)
      .def("discard", &TraceBuilder::discard);
}

}  // namespace taichi::python
