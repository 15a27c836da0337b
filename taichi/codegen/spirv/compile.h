// From a lowered task to a SPIR-V module for Vulkan 1.2.
#pragma once

#include <set>
#include <string>

#include "taichi/codegen/gpu_task.h"

namespace taichi::codegen::spirv {

using Features = std::set<std::string>;  // The device's, by Vulkan's names.

// Throws ir::Refusal if the task needs a feature that the device lacks.
std::string compile(const GpuTask& task, const Features& features);

// Throws ir::InternalError unless SPIRV-Tools accepts the module.
void validate(const std::string& binary);
std::string disassemble(const std::string& binary);

}  // namespace taichi::codegen::spirv
