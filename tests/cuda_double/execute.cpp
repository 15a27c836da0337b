// Blocks run one after another. In a block, each warp runs until it must wait. In a warp, the lanes
// that are furthest behind go first, which brings them together again after a branch. As on
// hardware, nothing promises that: lanes that loop for long let the others go ahead.
#include "tests/cuda_double/execute.h"

#include <algorithm>
#include <bit>
#include <climits>
#include <cstring>
#include <sstream>
#include <utility>

#include "tests/cuda_double/failure.h"

namespace cuda_double {
namespace {

constexpr int kJumpsInTurn = 2000;
constexpr uint64_t kSharedAddress = 1024;
constexpr uint64_t kStackTop = 1 << 24;
constexpr int kCallBytes = 64;  // For the return address and saved registers.

template <class Visit>
void for_lanes(Lanes lanes, const Visit& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

template <class Test>
Lanes lanes_where(Lanes lanes, const Test& test) {
  Lanes found = 0;
  for_lanes(lanes, [&](int lane) { found |= Lanes{test(lane)} << lane; });
  return found;
}

uint64_t low_bytes(uint64_t word, int bytes) {
  return word << (64 - 8 * bytes) >> (64 - 8 * bytes);
}

uint64_t read(const std::byte* from, const Instruction& instruction) {
  uint64_t word = 0;
  if (instruction.bytes == 4) {  // A known size is much faster.
    std::memcpy(&word, from, 4);
  } else {
    std::memcpy(&word, from, instruction.bytes);
  }
  const int spare = 64 - 8 * instruction.bytes;
  return instruction.is_signed ? static_cast<int64_t>(word << spare) >> spare : word;
}

class Warp {
 public:
  Warp(const Program& program, const Launch& launch, size_t stack_bytes, const Memory& memory,
       Window shared)
      : program_(program),
        launch_(launch),
        memory_(memory),
        shared_(shared),
        stack_bytes_(std::max<size_t>(program.calls ? stack_bytes : 0, launch.entry->frame_bytes)),
        stacks_(kWarp * stack_bytes_, std::byte(kPoison & 0xff)) {
    Register poison;
    poison.fill(kPoison);
    registers_.assign(program.registers, poison);
    for (const auto& [value, number] : program.constants) registers_[number].fill(value);
    for (size_t k = 0; k < launch.arguments.size(); ++k)
      registers_[launch.entry->parameters[k]].fill(launch.arguments[k]);
    registers_[kZero].fill(0);
    registers_[kBlocks].fill(launch.blocks);
    registers_[kBlockSize].fill(launch.block_size);
    registers_[kSharedStart].fill(kSharedAddress);
  }

  void start(unsigned block, unsigned first_thread) {
    alive_ =
        lanes_where(~Lanes{0}, [&](int lane) { return first_thread + lane < launch_.block_size; });
    for_lanes(alive_, [&](int lane) {
      registers_[kThread][lane] = first_thread + lane;
      registers_[kLane][lane] = lane;
      registers_[kBlock][lane] = block;
      stack_used_[lane] = 0;
      enter(*launch_.entry, lane, 0);
    });
  }

  // Gives each lane that can run a turn, and tells whether there was one.
  bool take_turn() {
    Lanes rested = 0;
    const bool can_run = runnable() != 0;
    for (jumps_ = 0; (runnable() & ~rested) != 0;) {
      const Lanes ran = run_hindmost(runnable() & ~rested);
      if (in_warp_ != 0) meet();
      if (jumps_ >= kJumpsInTurn) {
        rested |= ran;
        jumps_ = 0;
      }
    }
    return can_run;
  }

  bool is_done() const { return alive_ == 0; }

  // With no lane of the block able to run: how many of these vote yes at the barrier.
  int count_at_barrier() const {
    for_lanes(in_warp_, [&](int lane) {
      fault(CUDA_ERROR_LAUNCH_TIMEOUT, at(lane), lane, "it waits for lanes that never come");
    });
    return std::popcount(lanes_where(in_block_, [&](int lane) {
      if (next_[lane] != next_[std::countr_zero(in_block_)])
        fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, at(lane), lane, "its warp is at two barriers");
      return (registers_[at(lane).in[1]][lane] & 1) != 0;
    }));
  }

  void pass_barrier(int count) {
    for_lanes(std::exchange(in_block_, 0), [&](int lane) {
      if (at(lane).kind == Kind::block_count) registers_[at(lane).out[0]][lane] = count;
      ++next_[lane];
    });
  }

 private:
  struct Call {
    const Function* function;
    int back;
    std::vector<uint64_t> saved;
  };

  Lanes runnable() const { return alive_ & ~in_warp_ & ~in_block_; }
  const Instruction& at(int lane) const { return program_.code[next_[lane]]; }

  [[noreturn]] void fault(CUresult result, const Instruction& instruction, int lane,
                          const std::string& why) const {
    throw Failure{result, "line " + std::to_string(instruction.line) + ", block " +
                              std::to_string(registers_[kBlock][lane]) + ", thread " +
                              std::to_string(registers_[kThread][lane]) + ": " + why};
  }

  // Control.

  // Runs the lanes that are furthest behind until they part, wait or reach others. Gives them.
  Lanes run_hindmost(Lanes candidates) {
    int place = INT_MAX;
    int others = INT_MAX;
    for_lanes(candidates, [&](int lane) { place = std::min(place, next_[lane]); });
    const Lanes group = lanes_where(candidates, [&](int lane) { return next_[lane] == place; });
    for_lanes(candidates & ~group, [&](int lane) { others = std::min(others, next_[lane]); });

    while (place < others && jumps_ < kJumpsInTurn) {
      const Instruction& instruction = program_.code[place++];
      const Lanes lanes = instruction.guard < 0
                              ? group
                              : lanes_where(
                                    group,
                                    [&](int lane) {
                                      return ((registers_[instruction.guard][lane] & 1) != 0) !=
                                             instruction.guard_negated;
                                    });
      if (lanes == 0) continue;
      if (instruction.kind == Kind::compute) {
        instruction.compute(instruction, registers_.data(), lanes);
      } else if (instruction.kind < Kind::branch) {
        if (!load_quickly(instruction, lanes))
          for_lanes(lanes, [&](int lane) { act(instruction, lane, lanes); });
      } else if (instruction.kind == Kind::branch && lanes == group) {
        place = instruction.target;
        ++jumps_;
      } else {
        for_lanes(group, [&](int lane) { next_[lane] = place; });
        for_lanes(lanes, [&](int lane) { steer(instruction, lane); });
        ++jumps_;
        return group;
      }
    }
    for_lanes(group, [&](int lane) { next_[lane] = place; });
    return group;
  }

  void steer(const Instruction& instruction, int lane) {
    switch (instruction.kind) {
      case Kind::branch: next_[lane] = instruction.target; break;
      case Kind::branch_table: {
        const std::vector<int>& table = program_.tables[instruction.target];
        const auto index = static_cast<uint32_t>(registers_[instruction.in[0]][lane]);
        if (index >= table.size()) fault(CUDA_ERROR_INVALID_PC, instruction, lane, "no such label");
        next_[lane] = table[index];
        break;
      }
      case Kind::call: call(instruction, lane); break;
      case Kind::leave: leave(lane); break;
      case Kind::trap: fault(CUDA_ERROR_LAUNCH_FAILED, instruction, lane, "a trap");
      default:
        --next_[lane];
        (instruction.kind < Kind::warp_sync ? in_block_ : in_warp_) |= Lanes{1} << lane;
    }
  }

  void enter(const Function& function, int lane, int extra_bytes) {
    stack_used_[lane] += function.frame_bytes + extra_bytes;
    if (function.frame >= 0) registers_[function.frame][lane] = kStackTop - stack_used_[lane];
    next_[lane] = function.start;
  }

  void call(const Instruction& instruction, int lane) {
    const Function& function = program_.functions[instruction.target];
    Call& made = calls_[lane].emplace_back(Call{&function, next_[lane], {}});
    for (const int number : function.registers) made.saved.push_back(registers_[number][lane]);
    for (size_t k = 0; k < function.parameters.size(); ++k)
      registers_[function.parameters[k]][lane] = registers_[instruction.in[k]][lane];
    enter(function, lane, kCallBytes);
    if (stack_used_[lane] > stack_bytes_)
      fault(CUDA_ERROR_ILLEGAL_ADDRESS, instruction, lane, "its stack overflows");
  }

  void leave(int lane) {
    if (calls_[lane].empty()) {
      alive_ &= ~(Lanes{1} << lane);
      return;
    }
    const auto& [function, back, saved] = calls_[lane].back();
    for (size_t k = 0; k < saved.size(); ++k) registers_[function->registers[k]][lane] = saved[k];
    stack_used_[lane] -= function->frame_bytes + kCallBytes;
    next_[lane] = back;
    calls_[lane].pop_back();
  }

  // Memory.

  std::byte* locate(const Instruction& instruction, int lane) {
    uint64_t& base = registers_[instruction.address][lane];
    const size_t count = instruction.bytes * instruction.count;
    Window window{0, sizeof(base), reinterpret_cast<std::byte*>(&base)};
    uint64_t address = instruction.offset;
    if (instruction.space != Space::parameter) {
      address += base + window_of(instruction.space);
      window = window_for(instruction, address, lane);
    }
    const bool is_inside = window.holds(address, count);
    if (is_inside && (address & (count - 1)) == 0) return window.at(address);
    std::ostringstream why;
    why << count << " bytes at 0x" << std::hex << address << " are "
        << (is_inside ? "misaligned" : "out of bounds");
    fault(is_inside ? CUDA_ERROR_MISALIGNED_ADDRESS : CUDA_ERROR_ILLEGAL_ADDRESS, instruction, lane,
          why.str());
  }

  Window window_for(const Instruction& instruction, uint64_t address, int lane) {
    const auto may_be = [&](Space space) {
      return instruction.space == space || instruction.space == Space::generic;
    };
    if (may_be(Space::global)) {
      if (!recent_.holds(address, 1)) recent_ = memory_.find(address, 1);
      if (recent_.size > 0) return recent_;
    }
    if (may_be(Space::shared) && shared_.holds(address, 1)) return shared_;
    if (!may_be(Space::local) || instruction.kind == Kind::atomic) return {};
    const size_t used = stack_used_[lane];
    return {window_of(Space::local) + kStackTop - used, used,
            stacks_.data() + (lane + 1) * stack_bytes_ - used};
  }

  // Most of the time goes in loads of words, which all lie in one allocation. False for the rest.
  bool load_quickly(const Instruction& instruction, Lanes lanes) {
    if (instruction.kind != Kind::load || instruction.bytes != 4 || instruction.is_signed ||
        (instruction.space != Space::global && instruction.space != Space::shared)) {
      return false;
    }
    const Window window = instruction.space == Space::shared ? shared_ : recent_;
    const Register& bases = registers_[instruction.address];
    const uint64_t offset = instruction.offset + window_of(instruction.space) - window.start;
    const size_t count = 4 * instruction.count;
    uint64_t furthest = 0;
    uint64_t any_bits = 0;
    Register places;
    for (int lane = 0; lane < kWarp; ++lane) {
      places[lane] = (lanes >> lane & 1) != 0 ? bases[lane] + offset : 0;
      furthest = std::max(furthest, places[lane]);
      any_bits |= places[lane];
    }
    if (!window.holds(window.start + furthest, count) || any_bits % count != 0) return false;
    for (int k = 0; k < instruction.count; ++k) {
      Register& out = registers_[instruction.out[k]];
      const auto* const words = reinterpret_cast<const uint32_t*>(window.bytes) + k;
      for_lanes(lanes, [&](int lane) { out[lane] = words[places[lane] / 4]; });
    }
    return true;
  }

  void act(const Instruction& instruction, int lane, Lanes lanes) {
    if (instruction.kind == Kind::active_mask) registers_[instruction.out[0]][lane] = lanes;
    if (instruction.kind >= Kind::fence) return;
    std::byte* place = locate(instruction, lane);
    for (int k = 0; k < instruction.count; ++k, place += instruction.bytes) {
      const uint64_t old = read(place, instruction);
      uint64_t value = registers_[instruction.in[k]][lane];
      if (instruction.kind == Kind::atomic)
        value = instruction.update(old, value, registers_[instruction.in[1]][lane]);
      if (instruction.kind != Kind::load) std::memcpy(place, &value, instruction.bytes);
      if (instruction.kind != Kind::store) registers_[instruction.out[k]][lane] = old;
    }
  }

  // Warp instructions.

  uint64_t input(int lane, int which) const { return registers_[at(lane).in[which]][lane]; }
  Lanes members(int lane) const { return static_cast<Lanes>(input(lane, at(lane).count - 1)); }

  // Lets each group go on whose living members all wait, in the same way and for the same lanes.
  void meet() {
    for (Lanes unseen = in_warp_; unseen != 0;) {
      const int first = std::countr_zero(unseen);
      const Lanes named = members(first);
      const Lanes group = lanes_where(unseen, [&](int lane) {
        return at(lane).kind == at(first).kind && members(lane) == named;
      });
      unseen &= ~group;
      for_lanes(group & ~named, [&](int lane) {
        fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, at(lane), lane, "it is not in its own mask");
      });
      if (group != (named & alive_)) continue;
      Register results{};
      for_lanes(group, [&](int lane) { results[lane] = exchange(lane, group); });
      for_lanes(group, [&](int lane) {
        if (at(lane).kind != Kind::warp_sync) registers_[at(lane).out[0]][lane] = results[lane];
        ++next_[lane];
      });
      in_warp_ &= ~group;
    }
  }

  uint64_t exchange(int lane, Lanes group) const {
    const auto value = [&](int other) { return low_bytes(input(other, 0), at(lane).bytes); };
    switch (at(lane).kind) {
      case Kind::warp_sync: return 0;
      case Kind::ballot:
        return lanes_where(group, [&](int other) { return value(other) % 2 != 0; });
      case Kind::match:
        return lanes_where(group, [&](int other) { return value(other) == value(lane); });
      default: {
        const int source = shuffle_source(lane);
        return (group >> source & 1) != 0 ? value(source) : kPoison;
      }
    }
  }

  int shuffle_source(int lane) const {
    const int given = static_cast<int>(input(lane, 1) & 31);
    const int segment = static_cast<int>(input(lane, 2) >> 8 & 31);
    const int last = (lane & segment) | (static_cast<int>(input(lane, 2) & 31) & ~segment);
    int source = (lane & segment) | (given & ~segment);
    if (at(lane).kind == Kind::shuffle_up) return lane - given >= last ? lane - given : lane;
    if (at(lane).kind == Kind::shuffle_down) source = lane + given;
    if (at(lane).kind == Kind::shuffle_xor) source = lane ^ given;
    return source <= last ? source : lane;
  }

  const Program& program_;
  const Launch& launch_;
  const Memory& memory_;
  Window shared_;
  Window recent_;
  size_t stack_bytes_;
  std::vector<std::byte> stacks_;
  std::vector<Register> registers_;
  std::array<int, kWarp> next_{};
  std::array<size_t, kWarp> stack_used_{};
  std::array<std::vector<Call>, kWarp> calls_;
  Lanes alive_ = 0;
  Lanes in_warp_ = 0;   // Waiting at a warp instruction.
  Lanes in_block_ = 0;  // Waiting at a block barrier.
  int jumps_ = 0;
};

void run_together(std::vector<Warp>& warps) {
  while (!std::ranges::all_of(warps, &Warp::is_done)) {
    bool ran = false;
    for (Warp& warp : warps) ran = warp.take_turn() || ran;
    if (ran) continue;
    int count = 0;
    for (const Warp& warp : warps) count += warp.count_at_barrier();
    for (Warp& warp : warps) warp.pass_barrier(count);
  }
}

}  // namespace

void execute(const Program& program, const Launch& launch, size_t stack_bytes,
             const Memory& memory) {
  std::vector<std::byte> shared(launch.shared_bytes);
  const Window window{window_of(Space::shared) + kSharedAddress, shared.size(), shared.data()};
  // Warps that cannot meet take turns with one set of registers, which then stays in the cache.
  std::vector<Warp> warps(program.joins_warps ? (launch.block_size + kWarp - 1) / kWarp : 1,
                          Warp(program, launch, stack_bytes, memory, window));
  for (unsigned block = 0; block < launch.blocks; ++block) {
    std::ranges::fill(shared, std::byte(kPoison & 0xff));
    for (unsigned thread = 0; thread < launch.block_size;) {
      for (Warp& warp : warps) warp.start(block, std::exchange(thread, thread + kWarp));
      run_together(warps);
    }
  }
}

}  // namespace cuda_double
