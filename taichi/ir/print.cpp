#include <charconv>
#include <set>
#include <sstream>
#include <utility>

#include "taichi/ir/text.h"

namespace taichi::ir {
namespace {

std::ostream& operator<<(std::ostream& out, Type type) {
  out << kScalarNames[static_cast<int>(type.scalar)];
  return type.is_vector() ? out << 'x' << int{type.lanes} : out;
}

std::ostream& operator<<(std::ostream& out, const Size& size) {
  return size.is_constant() ? out << size.value : out << '$' << size.slot;
}

// The shortest digits that read back exactly, and never like an integer.
std::string spell_real(const Op& constant) {
  std::array<char, 32> digits{};
  const auto end = constant.type.scalar == Scalar::f64
                       ? std::to_chars(digits.begin(), digits.end(), constant.real())
                       : std::to_chars(digits.begin(), digits.end(), float(constant.real()));
  const std::string text(digits.begin(), end.ptr);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

class Printer {
 public:
  explicit Printer(const Function& function)
      : value_numbers_(function.op_count(), -1), buffer_numbers_(function.buffers().size(), -1) {
    if (function.fast_math()) out_ << "fast_math\n";
    walk(function.body(), [&](const Op& op) {
      if (op.buffer != nullptr && buffer_numbers_[op.buffer->id] < 0) print_buffer(*op.buffer);
    });
    print_contents(function.body());
  }

  std::string text() const { return out_.str(); }

 private:
  template <class List, class Print>
  void join(const List& list, const char* separator, const Print& print) {
    const char* before = "";
    for (const auto& item : list) {
      out_ << std::exchange(before, separator);
      print(item);
    }
  }

  void print_tree(const Tree& tree) {
    out_ << "tree $" << tree.slot << " bytes " << tree.most_bytes << '\n';
    for (const Node& node : tree.nodes) {
      out_ << "  " << kNodeNames[static_cast<int>(node.kind)] << '[';
      join(node.splits, ", ",
           [&](const Split& split) { out_ << split.axis << ':' << split.extent; });
      out_ << "] in " << node.parent << " offset " << node.offset << " cell " << node.cell_bytes;
      if (node.size > 0) out_ << " size " << node.size;
      out_ << (node.frozen ? " frozen\n" : "\n");
    }
  }

  void print_buffer(const Buffer& buffer) {
    if (buffer.tree && trees_.insert(buffer.tree->slot).second) print_tree(*buffer.tree);
    buffer_numbers_[buffer.id] = buffers_++;
    out_ << kStorageNames[static_cast<int>(buffer.storage)] << " @" << buffer_numbers_[buffer.id]
         << ':' << Type(buffer.type) << '[';
    join(buffer.axes, ", ", [&](const Axis& axis) {
      join(axis, " / ", [&](const Digit& digit) { out_ << digit.extent << '*' << digit.stride; });
    });
    out_ << ']';
    if (buffer.slot >= 0) out_ << " at $" << buffer.slot;
    if (buffer.tree) out_ << " node " << buffer.node << " offset " << buffer.offset;
    if (buffer.overlaps >= 0) out_ << " overlaps " << buffer.overlaps;
    if (buffer.reserved) out_ << " reserved";
    if (buffer.acquires) out_ << " acquires";
    if (buffer.aligned) out_ << " aligned";
    if (buffer.cell > 1) out_ << " cell " << buffer.cell;
    out_ << (buffer.strided ? " strided\n" : "\n");
  }

  void print_constant(const Op& op) {
    if (op.type.is_bool()) {
      out_ << (op.is_true() ? "true" : "false");
    } else if (op.type.is_float()) {
      out_ << spell_real(op);
    } else {
      out_ << (op.type.is_signed() ? std::to_string(op.imm) : std::to_string(uint64_t(op.imm)));
    }
    const bool implied = op.type == Scalar::u1 || op.type == Scalar::i32 || op.type == Scalar::f32;
    if (!implied) out_ << ':' << op.type;
  }

  void print_uses(std::span<Op* const> values) {
    join(values, ", ", [&](const Op* op) {
      if (op->is_constant()) {
        print_constant(*op);
      } else {
        out_ << '%' << value_numbers_[op->id];
      }
    });
  }

  void print_definition(const Op* op) {
    value_numbers_[op->id] = values_++;
    out_ << '%' << value_numbers_[op->id] << ':' << op->type;
    if (op->kind == OpKind::result) print_combiner(*op);
  }

  void print_combiner(const Op& op) {
    if (op.combiner != OpKind::constant) out_ << '<' << info(op.combiner).name << '>';
  }

  void print_access(const Op& op) {
    out_ << '[';
    print_uses(op.indices());
    out_ << ']';
    if (op.is_write()) {
      out_ << ", ";
      print_uses(std::span(op.operands).subspan(1, op.first_index() - 1));
    }
    if (op.guard()->is_true()) return;
    out_ << " when ";
    print_uses(std::span(op.operands).first(1));
  }

  void print_op(const Op& op) {
    if (!op.type.is_none()) print_definition(&op);
    join(op.results, ", ", [&](const Op* result) { print_definition(result); });
    if (!op.type.is_none() || !op.results.empty()) out_ << " = ";
    out_ << info(op.kind).name;
    print_combiner(op);
    if (op.buffer != nullptr) out_ << " @" << buffer_numbers_[op.buffer->id];
    if (op.is_indexed()) {
      print_access(op);
    } else if (!op.operands.empty()) {
      out_ << ' ';
      print_uses(op.operands);
    }
    if (op.imm != 0 || op.kind == OpKind::arg || op.kind == OpKind::set) out_ << " #" << op.imm;
    if (op.site != 0) out_ << " !" << op.site;
    for (const Block* block : op.blocks) {
      if (block != op.blocks.front() && block->ops.empty() && block->yields.empty()) break;
      out_ << (block == op.blocks.front() ? " {" : " else {");
      if (!block->params.empty()) out_ << " |";
      join(block->params, ", ", [&](const Op* param) { print_definition(param); });
      out_ << (block->params.empty() ? "\n" : "|\n");
      print_contents(*block);
      indent(*op.block) << '}';
    }
    out_ << '\n';
  }

  void print_contents(const Block& block) {
    for (const Op* op : block.ops) {
      indent(block);
      print_op(*op);
    }
    if (block.yields.empty()) return;
    indent(block) << "yield ";
    print_uses(block.yields);
    out_ << '\n';
  }

  std::ostream& indent(const Block& block) { return out_ << std::string(2UL * block.depth, ' '); }

  std::ostringstream out_;
  std::vector<int> value_numbers_;
  std::vector<int> buffer_numbers_;
  std::set<int> trees_;
  int values_ = 0;
  int buffers_ = 0;
};

}  // namespace

std::string to_text(const Function& function) { return Printer(function).text(); }

}  // namespace taichi::ir
