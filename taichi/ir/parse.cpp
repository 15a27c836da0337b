#include <cctype>
#include <charconv>
#include <map>
#include <stdexcept>

#include "taichi/ir/builder.h"
#include "taichi/ir/text.h"
#include "taichi/ir/verify.h"

namespace taichi::ir {
namespace {

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), builder_(starts_with_fast_math()) {}

  Function run() {
    Values yields = parse_contents();
    if (!peek().empty()) fail("the end");
    return builder_.finish(std::move(yields));
  }

 private:
  struct Definition {
    std::string_view name;
    Type type;
    OpKind combiner;
  };

  // A token is a word or number, or else one character. Line ends are tokens.
  std::string_view peek() {
    at_ = std::min(text_.find_first_not_of(" \t\r", at_), text_.size());
    const auto in_word = [](unsigned char c) {
      return std::isalnum(c) != 0 ||
             std::string_view("_.+-").find(char(c)) != std::string_view::npos;
    };
    const std::string_view rest = text_.substr(at_);
    const size_t length = std::ranges::find_if_not(rest, in_word) - rest.begin();
    return rest.substr(0, std::max<size_t>(length, 1));
  }

  std::string_view take() {
    const std::string_view token = peek();
    at_ += token.size();
    return token;
  }

  bool accept(std::string_view token) { return peek() == token && !take().empty(); }

  void expect(std::string_view token) {
    if (!accept(token)) fail("`" + std::string(token) + "`");
  }

  [[noreturn]] void fail(const std::string& expected) const {
    const auto line = std::ranges::count(text_.substr(0, at_), '\n') + 1;
    throw std::invalid_argument("IR line " + std::to_string(line) + ": expected " + expected);
  }

  void skip_blank_lines() {
    while (accept("\n")) {
    }
  }

  bool starts_with_fast_math() {
    skip_blank_lines();
    return accept("fast_math");
  }

  template <class Number>
  Number to_number(std::string_view token) const {
    Number number{};
    const auto [end, error] = std::from_chars(token.begin(), token.end(), number);
    if (error != std::errc() || end != token.end()) fail("a number");
    return number;
  }

  template <class Table, class Name = std::identity>
  int position(const Table& table, std::string_view word, const char* what, Name name = {}) const {
    const auto found = std::ranges::find(table, word, name);
    if (found == table.end()) fail(what);
    return static_cast<int>(found - table.begin());
  }

  template <class Parse>
  auto parse_list(const Parse& parse, std::string_view separator = ",") {
    std::vector<decltype(parse())> items{parse()};
    while (accept(separator)) items.push_back(parse());
    return items;
  }

  OpKind parse_kind() { return OpKind(position(kOps, take(), "an op", &OpInfo::name)); }

  Type parse_type() {
    const std::string_view word = take();
    const size_t x = word.find('x');
    return {Scalar(position(kScalarNames, word.substr(0, x), "a type")),
            x == std::string_view::npos ? 1 : to_number<uint8_t>(word.substr(x + 1))};
  }

  OpKind parse_combiner() {
    if (!accept("<")) return OpKind::constant;
    const OpKind combiner = parse_kind();
    expect(">");
    return combiner;
  }

  Size parse_size() {
    return accept("$") ? Size{.slot = to_number<int>(take())} : Size{to_number<int64_t>(take())};
  }

  Digit parse_digit() {
    const Size extent = parse_size();
    expect("*");
    return {extent, parse_size()};
  }

  int64_t parse_named(std::string_view name) {
    expect(name);
    return to_number<int64_t>(take());
  }

  Split parse_split() {
    const int axis = to_number<uint8_t>(take());
    if (axis >= kMaxAxes) fail("an axis");
    return {axis, parse_named(":")};
  }

  void parse_tree() {
    Tree tree{.slot = parse_size().slot};
    tree.most_bytes = parse_named("bytes");
    for (skip_blank_lines(); std::ranges::count(kNodeNames, peek()) > 0; skip_blank_lines()) {
      Node node{.kind = NodeKind(position(kNodeNames, take(), "a node"))};
      expect("[");
      if (peek() != "]") node.splits = parse_list([&] { return parse_split(); });
      expect("]");
      node.parent = static_cast<int>(parse_named("in"));
      if (node.parent < -1 || node.parent >= tree.size()) fail("an earlier node");
      node.offset = parse_named("offset");
      node.cell_bytes = parse_named("cell");
      if (peek() == "size") node.size = parse_named("size");
      node.frozen = accept("frozen");
      tree.nodes.push_back(std::move(node));
    }
    trees_[tree.slot] = std::make_shared<Tree>(tree);
  }

  void parse_buffer() {
    Buffer buffer{.storage = Storage(position(kStorageNames, take(), "a storage"))};
    expect("@");
    const std::string_view name = take();
    expect(":");
    buffer.type = parse_type().scalar;
    expect("[");
    const auto parse_axis = [&] { return parse_list([&] { return parse_digit(); }, "/"); };
    if (peek() != "]") buffer.axes = parse_list(parse_axis);
    expect("]");
    if (accept("at")) buffer.slot = parse_size().slot;
    if (accept("node")) {
      buffer.tree = trees_[buffer.slot];
      buffer.node = to_number<uint8_t>(take());
      if (!buffer.tree || buffer.node >= buffer.tree->size()) fail("a node of a known tree");
      buffer.offset = parse_named("offset");
    }
    if (accept("overlaps")) buffer.overlaps = to_number<int>(take());
    buffer.reserved = accept("reserved");
    buffer.acquires = accept("acquires");
    buffer.aligned = accept("aligned");
    if (accept("cell")) buffer.cell = to_number<int>(take());
    buffer.strided = accept("strided");
    buffers_[name] = builder_.function().add_buffer(std::move(buffer));
  }

  Op* parse_use() {
    if (accept("%")) {
      Op* const value = values_[take()];
      if (value == nullptr || !value->block->open) fail("a value that is in scope");
      return value;
    }
    const std::string_view word = take();
    const bool is_bool = word == "true" || word == "false";
    const bool is_real = word.find_first_of(".en") != std::string_view::npos;
    Type type = is_bool ? Scalar::u1 : is_real ? Scalar::f32 : Scalar::i32;
    if (accept(":")) type = parse_type();
    if (type.is_none()) fail("the type of a value");
    if (is_bool) return builder_.integer(type, word == "true" ? 1 : 0);
    if (type.scalar == Scalar::f32) return builder_.real(type, to_number<float>(word));
    if (is_real) return builder_.real(type, to_number<double>(word));
    if (word.starts_with('-')) return builder_.integer(type, to_number<int64_t>(word));
    return builder_.integer(type, to_number<uint64_t>(word));
  }

  Values parse_uses() {
    const std::string_view next = peek();
    const bool none = next.empty() || next.find_first_of("\n]#!{}") == 0;
    return none ? Values{} : parse_list([&] { return parse_use(); });
  }

  std::vector<Definition> parse_definitions() {
    return parse_list([&] {
      expect("%");
      const std::string_view name = take();
      expect(":");
      return Definition{name, parse_type(), parse_combiner()};
    });
  }

  void define(const std::vector<Definition>& definitions, const Values& values) {
    if (definitions.size() != values.size()) fail(std::to_string(values.size()) + " names");
    for (size_t k = 0; k < values.size(); ++k) {
      if (definitions[k].type != values[k]->type) fail("another type");
      values_[definitions[k].name] = values[k];
    }
  }

  Values parse_access(const Op& op) {
    expect("[");
    Values operands = parse_uses();
    expect("]");
    int lanes = op.type.lanes;
    for (int written = 0; written + 1UL < op.first_index(); ++written) {
      expect(",");
      lanes = (*operands.insert(operands.begin() + written, parse_use()))->type.lanes;
    }
    operands.insert(operands.begin(), accept("when") ? parse_use() : builder_.boolean(true, lanes));
    return operands;
  }

  Values parse_block(const Values& params) {
    expect("{");
    if (!params.empty()) {
      expect("|");
      define(parse_definitions(), params);
      expect("|");
    }
    Values yields = parse_contents();
    expect("}");
    return yields;
  }

  void parse_region(const Op& op, const std::vector<Definition>& results) {
    Values yields = parse_block(builder_.open(op.kind, op.operands, op));
    if (op.kind == OpKind::if_) {
      const size_t count = yields.size();
      builder_.open_else(std::move(yields));
      yields = accept("else") ? parse_block({}) : Values{};
      if (yields.size() != count) fail("the same number of yields on both sides");
    }
    std::vector<OpKind> combiners(yields.size());
    for (size_t k = 0; k < std::min(results.size(), yields.size()); ++k) {
      combiners[k] = results[k].combiner;
    }
    define(results, builder_.close(std::move(yields), combiners));
  }

  void parse_op() {
    std::vector<Definition> results;
    if (peek() == "%") {
      results = parse_definitions();
      expect("=");
    }
    Op op;
    op.kind = parse_kind();
    op.combiner = parse_combiner();
    if (op.effect() != Effect::region && !results.empty()) op.type = results[0].type;
    if (accept("@")) {
      op.buffer = buffers_[take()];
      if (op.buffer == nullptr) fail("a known buffer");
    }
    op.operands = op.is_indexed() ? parse_access(op) : parse_uses();
    if (accept("#")) op.imm = to_number<int64_t>(take());
    if (accept("!")) op.site = to_number<int>(take());
    if (const char* rule = broken_rule(op)) fail(std::string("that ") + rule);
    if (op.effect() == Effect::region) {
      parse_region(op, results);
      return;
    }
    Op* const value = builder_.emit(op.kind, op.type, op.operands, op);
    define(results, op.type.is_none() ? Values{} : Values{value});
  }

  Values parse_contents() {
    for (skip_blank_lines(); !peek().empty() && peek() != "}"; skip_blank_lines()) {
      if (accept("yield")) {
        Values yields = parse_uses();
        skip_blank_lines();
        return yields;
      }
      if (accept("tree")) {
        parse_tree();
      } else if (std::ranges::count(kStorageNames, peek()) > 0) {
        parse_buffer();
      } else {
        parse_op();
      }
    }
    return {};
  }

  std::string_view text_;
  size_t at_ = 0;
  Builder builder_;
  std::map<std::string_view, Op*> values_;
  std::map<std::string_view, const Buffer*> buffers_;
  std::map<int, std::shared_ptr<const Tree>> trees_;
};

}  // namespace

Function parse(std::string_view text) { return Parser(text).run(); }

}  // namespace taichi::ir
