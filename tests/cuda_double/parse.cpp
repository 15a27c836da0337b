// Reads the PTX that LLVM writes. Checking its types is left to ptxas.
#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "tests/cuda_double/failure.h"
#include "tests/cuda_double/opcode.h"

namespace cuda_double {
namespace {

struct Token {
  std::string text;
  int line;
};

std::vector<Token> tokenize(const std::string& text) {
  const auto in_word = [](char c) {
    return std::isalnum(c) != 0 || std::string_view("_$%.-\"").find(c) != std::string_view::npos;
  };
  std::vector<Token> tokens;
  int line = 1;
  for (auto at = text.begin(), end = at; at != text.end(); at = end) {
    end = in_word(*at) ? std::find_if_not(at, text.end(), in_word) : at + 1;
    if (*at == '/' && *end == '/') {
      end = std::find(at, text.end(), '\n');
    } else if (std::isspace(*at) == 0) {
      tokens.push_back({{at, end}, line});
    }
    line += *at == '\n';
  }
  return tokens;
}

// NOLINTBEGIN(bugprone-throwing-static-initialization): only if there is no memory at all
const std::map<std::string, Kind> kPlainKinds = {
    {"membar.cta", Kind::fence},
    {"membar.gl", Kind::fence},
    {"fence", Kind::fence},
    {"ret", Kind::leave},
    {"trap", Kind::trap},
    {"bar.sync", Kind::block_sync},
    {"bar.warp.sync", Kind::warp_sync},
};

// Their first operand is a result.
const std::map<std::string, Kind> kGivingKinds = {
    {"activemask", Kind::active_mask},      {"bar.red.popc", Kind::block_count},
    {"shfl.sync.idx", Kind::shuffle_index}, {"shfl.sync.up", Kind::shuffle_up},
    {"shfl.sync.down", Kind::shuffle_down}, {"shfl.sync.bfly", Kind::shuffle_xor},
    {"vote.sync.ballot", Kind::ballot},     {"match.any.sync", Kind::match},
};
// NOLINTEND(bugprone-throwing-static-initialization)

class Parser {
 public:
  explicit Parser(const std::string& text) : tokens_(tokenize(text)) {}

  Program parse() {
    while (at_ < tokens_.size()) read_directive();
    for (const Function& function : program_.functions) {
      if (function.start < 0) refuse("`" + function.name + "`, which has no body");
    }
    return std::move(program_);
  }

 private:
  [[noreturn]] void refuse(const std::string& what) const {
    const int line = tokens_[std::max<size_t>(at_, 1) - 1].line;
    throw Failure{CUDA_ERROR_INVALID_PTX, "line " + std::to_string(line) + ": unknown: " + what};
  }

  const std::string& next() {
    if (at_ == tokens_.size()) refuse("the end of the text");
    return tokens_[at_++].text;
  }

  bool accept(std::string_view text) {
    const bool found = at_ < tokens_.size() && tokens_[at_].text == text;
    at_ += found;
    return found;
  }

  void expect(std::initializer_list<std::string_view> texts) {
    for (const std::string_view text : texts) {
      if (!accept(text)) refuse("`" + next() + "` in place of `" + std::string(text) + "`");
    }
  }

  // Declarations.

  void read_directive() {
    const std::string& word = next();
    if (word == ".version") {
      program_.version = static_cast<int>(std::lround(10 * std::stod(next())));
    } else if (word == ".target") {
      program_.target = std::stoi(next().substr(3));
    } else if (word == ".address_size") {
      expect({"64"});
    } else if (word == ".extern") {
      expect({".shared", ".align", "16", ".b8"});
      globals_[next()] = kSharedStart;
      expect({"[", "]", ";"});
      program_.joins_warps = true;
    } else if (word == ".entry" || word == ".func") {
      read_function(word == ".entry");
    } else if (word != ".visible") {
      refuse("`" + word + "`");
    }
  }

  int function_called(const std::string& name) {
    auto& all = program_.functions;
    const size_t number = std::ranges::find(all, name, &Function::name) - all.begin();
    if (number == all.size()) all.push_back({.name = name});
    return static_cast<int>(number);
  }

  void read_function(bool is_entry) {
    function_ = {.name = next(), .is_entry = is_entry};
    names_ = globals_;
    families_.clear();
    labels_.clear();
    for (expect({"("}); !accept(")"); accept(",")) {
      expect({".param"});
      function_.parameter_bytes.push_back(bytes_of(next().substr(1)));
      if (accept(".ptr")) {
        expect({".align"});
        next();
      }
      function_.parameters.push_back(declare(next()));
    }
    if (accept(";")) return;
    if (accept(".maxntid")) function_.max_threads = std::stoi(next());
    expect({"{"});
    function_.start = static_cast<int>(program_.code.size());
    for (int depth = 1; depth > 0;) {
      if (accept("{")) {
        ++depth;
      } else if (accept("}")) {
        --depth;
      } else {
        read_statement();
      }
    }
    program_.code.push_back({.kind = Kind::leave});
    resolve_labels();
    const int number = function_called(function_.name);
    program_.functions[number] = std::move(function_);
  }

  int declare(const std::string& name) {
    function_.registers.push_back(program_.registers);
    return names_[name] = program_.registers++;
  }

  void read_statement() {
    if (accept(".reg") || accept(".param")) {
      next();
      do {
        const std::string& name = next();
        if (accept("<")) {
          families_.insert(name);
          next();
          expect({">"});
        } else {
          declare(name);
        }
      } while (accept(","));
    } else if (accept(".local")) {
      expect({".align"});
      next();
      expect({".b8"});
      function_.frame = declare(next());
      expect({"["});
      function_.frame_bytes = (std::stoi(next()) + 15) / 16 * 16;
      expect({"]"});
    } else if (accept(".pragma")) {
      next();
    } else if (at_ + 1 < tokens_.size() && tokens_[at_ + 1].text == ":") {
      const std::string& label = next();
      next();
      if (!accept(".branchtargets")) {
        labels_[label] = static_cast<int>(program_.code.size());
        return;
      }
      labels_[label] = static_cast<int>(program_.tables.size());
      std::vector<std::string>& table = tables_[labels_[label]];
      program_.tables.emplace_back();
      do table.push_back(next());
      while (accept(","));
    } else {
      program_.code.push_back(read_instruction());
    }
    expect({";"});
  }

  void resolve_labels() {
    const auto place_of = [&](const std::string& label) {
      if (!labels_.contains(label)) refuse("the label `" + label + "`");
      return labels_[label];
    };
    for (const auto& [number, label] : std::exchange(jumps_, {}))
      program_.code[number].target = place_of(label);
    for (const auto& [number, labels] : std::exchange(tables_, {})) {
      for (const std::string& label : labels) program_.tables[number].push_back(place_of(label));
    }
  }

  // Operands.

  int constant(uint64_t value) {
    const auto [entry, is_new] = program_.constants.try_emplace(value, program_.registers);
    program_.registers += is_new;
    return entry->second;
  }

  int operand() {
    const std::string& word = next();
    if (const auto found = names_.find(word); found != names_.end()) return found->second;
    if (word.starts_with("0f") || word.starts_with("0d"))
      return constant(std::stoull(word.substr(2), nullptr, 16));
    if (std::isdigit(word[0]) != 0 || word[0] == '-')
      return constant(std::stoull(word, nullptr, 0));
    if (word != "_" && !families_.contains(word.substr(0, word.find_last_not_of("0123456789") + 1)))
      refuse("`" + word + "`");
    return declare(word);
  }

  uint8_t list(std::array<int, 4>& into) {
    uint8_t count = 0;
    do {
      if (count == into.size()) refuse("a fifth operand");
      into[count++] = operand();
    } while (accept(","));
    return count;
  }

  uint8_t vector(std::array<int, 4>& into) {
    if (!accept("{")) {
      into[0] = operand();
      return 1;
    }
    const uint8_t count = list(into);
    expect({"}"});
    return count;
  }

  void read_address(Instruction& made) {
    expect({"["});
    made.address = operand();
    if (accept("+")) made.offset = std::stoll(next());
    expect({"]"});
  }

  // Instructions.

  static Space take_space(Opcode& opcode) {
    if (opcode.take("global")) return Space::global;
    if (opcode.take("shared")) return Space::shared;
    if (opcode.take("local")) return Space::local;
    return opcode.take("param") ? Space::parameter : Space::generic;
  }

  // One thing happens at a time here, which every ordering allows.
  static void take_ordering(Opcode& opcode) {
    for (const char* modifier :
         {"volatile", "relaxed", "acquire", "release", "acq_rel", "sc", "cta", "gpu", "sys"})
      opcode.take(modifier);
  }

  bool read_access(Opcode opcode, Instruction& made) {
    take_ordering(opcode);
    made.space = take_space(opcode);
    if (!opcode.take("v2")) opcode.take("v4");
    if (opcode.name == "ld" || opcode.name == "ld.nc") {
      made.kind = Kind::load;
      made.count = vector(made.out);
      expect({","});
      read_address(made);
    } else if (opcode.name == "st") {
      made.kind = Kind::store;
      read_address(made);
      expect({","});
      made.count = vector(made.in);
    } else if (opcode.name.starts_with("atom.")) {
      made.kind = Kind::atomic;
      made.update = find_update(opcode.name.substr(5), opcode.types.at(0));
      made.out[0] = operand();
      expect({","});
      read_address(made);
      expect({","});
      list(made.in);
      return made.update != nullptr;
    }
    return made.kind != Kind::compute;
  }

  bool read_control(Opcode opcode, Instruction& made) {
    opcode.take("uni");
    if (opcode.name.starts_with("fence")) take_ordering(opcode);
    if (opcode.name == "bra" || opcode.name == "brx.idx") {
      made.kind = opcode.name == "bra" ? Kind::branch : Kind::branch_table;
      if (made.kind == Kind::branch_table) made.in[0] = operand();
      accept(",");
      jumps_[program_.code.size()] = next();
    } else if (opcode.name == "call") {
      made.kind = Kind::call;
      made.target = function_called(next());
      expect({",", "("});
      list(made.in);
      expect({")"});
      program_.calls = true;
    } else if (kPlainKinds.contains(opcode.name)) {
      made.kind = kPlainKinds.at(opcode.name);
      if (made.kind >= Kind::block_sync) made.count = list(made.in);
    } else if (kGivingKinds.contains(opcode.name)) {
      made.kind = kGivingKinds.at(opcode.name);
      made.out[0] = operand();
      if (accept(",")) made.count = list(made.in);
    }
    if (made.kind == Kind::block_sync || made.kind == Kind::block_count) {
      program_.joins_warps = true;
      const int inputs = made.kind == Kind::block_sync ? 1 : 2;
      if (made.in[0] != constant(0) || made.count != inputs)
        refuse("a barrier for part of a block");
    }
    return made.kind != Kind::compute;
  }

  bool read_computation(Opcode opcode, Instruction& made) {
    const Space space = take_space(opcode);
    const bool converts_address = opcode.name == "cvta" || opcode.name == "cvta.to";
    if (converts_address) {
      made.in[1] = constant(opcode.take("to") ? -window_of(space) : window_of(space));
      opcode.name = "add";
    }
    made.flushes = opcode.take("ftz");
    made.compute = find_computation(opcode);
    if (made.compute == nullptr || converts_address == (space == Space::generic)) return false;
    made.count = vector(made.out);
    expect({","});
    if (made.count > 1) {
      made.compute = unpack;
      made.in[0] = operand();
    } else if (accept("{")) {
      made.compute = pack;
      made.count = list(made.in);
      expect({"}"});
    } else {
      list(made.in);
    }
    return made.count == 1 || opcode.name == "mov";
  }

  Instruction read_instruction() {
    Instruction made;
    if (accept("@")) {
      made.guard_negated = accept("!");
      made.guard = operand();
    }
    const std::string& text = next();
    made.line = tokens_[at_ - 1].line;
    const Opcode& opcode = opcodes_.try_emplace(text, text).first->second;
    if (!opcode.types.empty()) {
      made.bytes = bytes_of(opcode.types[0]);
      made.is_signed = opcode.types[0][0] == 's';
    }
    if (!read_computation(opcode, made) && !read_access(opcode, made) &&
        !read_control(opcode, made))
      refuse("`" + text + "`");
    return made;
  }

  std::vector<Token> tokens_;
  size_t at_ = 0;
  Program program_;
  std::map<std::string, Opcode> opcodes_;
  std::map<std::string, int> globals_ = {{"%tid.x", kThread},
                                         {"%laneid", kLane},
                                         {"%ctaid.x", kBlock},
                                         {"%nctaid.x", kBlocks},
                                         {"%ntid.x", kBlockSize}};

  // Of the function that is being read.
  Function function_;
  std::map<std::string, int> names_;
  std::set<std::string> families_;  // `%r`, after `.reg .b32 %r<9>`.
  std::map<std::string, int> labels_;
  std::map<size_t, std::string> jumps_;
  std::map<int, std::vector<std::string>> tables_;
};

}  // namespace

Program parse(const std::string& text) { return Parser(text).parse(); }

}  // namespace cuda_double
