// The two ways in which compilation fails.
#pragma once

#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>

namespace taichi::ir {

// The user's kernel asks for something that we refuse.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A fault of the compiler itself.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

inline void internal_assert(bool holds, std::string_view what,
                            std::source_location where = std::source_location::current()) {
  if (holds) return;
  throw InternalError(std::string(what) + " (in " + where.function_name() + ")");
}

}  // namespace taichi::ir
