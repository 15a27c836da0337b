#pragma once

#include <cstdint>
#include <string_view>

// Each fuzzer defines this. What escapes from it is a finding.
void read_input(std::string_view input);

// NOLINTNEXTLINE(readability-identifier-naming, misc-definitions-in-headers): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  read_input({reinterpret_cast<const char*>(data), size});
  return 0;
}
