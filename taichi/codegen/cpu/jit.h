// Links object files into this process.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

namespace taichi::codegen::cpu {

class Jit {
 public:
  // The entry points of one kernel's tasks. The code is unloaded with the last copy of `lease`.
  struct Code {
    std::vector<void*> tasks;
    std::shared_ptr<void> lease;
  };

  // `report` is the function behind kReportSymbol.
  explicit Jit(void* report);

  Code load(std::span<const std::string> objects, size_t tasks);

 private:
  struct Session;
  std::shared_ptr<Session> session_;
};

}  // namespace taichi::codegen::cpu
