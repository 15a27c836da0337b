#include <spirv-tools/libspirv.hpp>

#include "taichi/codegen/spirv/compile.h"
#include "taichi/ir/error.h"

namespace taichi::codegen::spirv {
namespace {

const uint32_t* words_of(const std::string& binary) {
  return reinterpret_cast<const uint32_t*>(binary.data());
}

}  // namespace

void validate(const std::string& binary) {
  spvtools::SpirvTools tools(SPV_ENV_VULKAN_1_2);
  std::string faults;
  tools.SetMessageConsumer([&](spv_message_level_t, const char*, const spv_position_t&,
                               const char* message) { faults += message; });
  if (!tools.Validate(words_of(binary), binary.size() / 4))
    throw ir::InternalError("invalid SPIR-V: " + faults);
}

std::string disassemble(const std::string& binary) {
  std::string text;
  spvtools::SpirvTools(SPV_ENV_VULKAN_1_2).Disassemble(words_of(binary), binary.size() / 4, &text);
  return text;
}

}  // namespace taichi::codegen::spirv
