// What lies behind an entry's digest, which would turn away all that a fuzzer makes.
#include "taichi/compiler/cache.h"
#include "taichi/runtime/archive.h"
#include "tests/fuzz/fuzzer.h"

void read_input(std::string_view input) try {
  taichi::runtime::from_bytes<taichi::compiler::CacheEntry>(input);
} catch (const std::length_error&) {
  return;
}
