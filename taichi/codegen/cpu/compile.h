// From lowered tasks to an object file.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "taichi/codegen/cpu/target.h"
#include "taichi/codegen/listings.h"
#include "taichi/ir/function.h"

namespace taichi::codegen::cpu {

// The one function of ours that generated code calls. Its type is that of runtime::report.
inline constexpr const char* kReportSymbol = "taichi_report";

inline std::string task_symbol(size_t task) { return "task" + std::to_string(task); }
inline std::string routine_symbol(size_t routine) { return "routine" + std::to_string(routine); }

using NumberedTasks = std::map<size_t, const ir::Function*>;

// Gives a position-independent ELF object, with a `task_symbol` for each task. Thread-safe.
std::string compile(const NumberedTasks& tasks, std::span<const ir::Function> routines,
                    const Target& target, const Listings& listings = {});

}  // namespace taichi::codegen::cpu
