// The archive of a saved tree, as an exported library reads it.
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>

#include "taichi/runtime/embed/zip.h"
#include "tests/fuzz/fuzzer.h"

void read_input(std::string_view input) try {
  static const std::string kPath = "/proc/self/fd/" + std::to_string(memfd_create("tree", 0));
  std::ofstream(kPath, std::ios::binary) << input;
  taichi::runtime::embed::read_zip(kPath);
} catch (const std::invalid_argument&) {
  return;
}
