// The name of an instruction, such as `mul.wide.s32`, and what it means.
#pragma once

#include <string_view>

#include "tests/cuda_double/program.h"

namespace cuda_double {

struct Opcode {
  explicit Opcode(std::string_view text);

  // Removes the modifier, and tells whether it was there.
  bool take(std::string_view modifier);

  std::string name;  // With the modifiers that are left: `mul.wide`.
  std::vector<std::string> types;
};

int bytes_of(const std::string& type);

// Both give null for what they do not know.
Compute find_computation(Opcode opcode);
Update find_update(const std::string& name, const std::string& type);

// `mov` between a register and `count` pieces of it.
void pack(const Instruction& instruction, Register* registers, Lanes lanes);
void unpack(const Instruction& instruction, Register* registers, Lanes lanes);

}  // namespace cuda_double
