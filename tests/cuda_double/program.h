// A PTX module, decoded. Every operand is a register: so are numbers, parameters and variables'
// addresses. An instruction acts on all the lanes of a warp that are at it.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace cuda_double {

inline constexpr int kWarp = 32;

using Lanes = uint32_t;  // A bit for each.
using Register = std::array<uint64_t, kWarp>;

// The registers that every program has.
enum Fixed : uint8_t { kZero, kThread, kLane, kBlock, kBlocks, kBlockSize, kSharedStart, kFixed };

enum class Space : uint8_t { generic, global, shared, local, parameter };

// Where shared and local memory lie among generic addresses.
constexpr uint64_t window_of(Space space) {
  if (space == Space::shared) return uint64_t{1} << 44;
  return space == Space::local ? uint64_t{3} << 43 : 0;
}

enum class Kind : uint8_t {
  compute,
  load,
  store,
  atomic,
  fence,
  active_mask,
  // These choose where a lane goes next.
  branch,
  branch_table,
  call,
  leave,
  trap,
  // These wait for the block.
  block_sync,
  block_count,
  // These wait for the lanes that their last input names.
  warp_sync,
  shuffle_index,
  shuffle_up,
  shuffle_down,
  shuffle_xor,
  ballot,
  match,
};

struct Instruction;
using Compute = void (*)(const Instruction&, Register*, Lanes);
using Update = uint64_t (*)(uint64_t old, uint64_t first, uint64_t second);

struct Instruction {
  Kind kind = Kind::compute;
  Space space = Space::generic;
  bool flushes = false;  // Subnormal f32 numbers are taken and given as zero.
  bool is_signed = false;
  bool guard_negated = false;
  uint8_t bytes = 0;  // Of an element in memory.
  uint8_t count = 1;  // Of elements in a vector.
  int guard = -1;
  std::array<int, 4> out{};
  std::array<int, 4> in{};
  int address = 0;
  int64_t offset = 0;
  int target = 0;  // An instruction, a table or a function.
  int line = 0;
  Compute compute = nullptr;
  Update update = nullptr;
};

struct Function {
  std::string name;
  bool is_entry = false;
  int start = -1;
  std::vector<int> parameters;
  std::vector<int> parameter_bytes;
  std::vector<int> registers;
  int frame = -1;  // The register with the address of its local memory.
  int frame_bytes = 0;
  int max_threads = 1024;
};

struct Program {
  int version = 0;  // Such as 78.
  int target = 0;   // Such as 90.
  std::vector<Instruction> code;
  std::vector<Function> functions;
  std::vector<std::vector<int>> tables;
  std::map<uint64_t, int> constants;  // The register of each number.
  int registers = kFixed;
  bool joins_warps = false;  // It has shared memory or block barriers.
  bool calls = false;
};

// Throws Failure for anything that it does not know.
Program parse(const std::string& text);

}  // namespace cuda_double
