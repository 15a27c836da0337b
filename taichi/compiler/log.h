// Messages for the user, on standard error.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

namespace spdlog {
class logger;  // NOLINT(readability-identifier-naming): not our name
}

namespace taichi::compiler {

enum class LogLevel : uint8_t { trace, debug, info, warn, error, critical, off };

class Log {
 public:
  Log();

  void set_level(LogLevel level);
  bool shows(LogLevel level) const;
  void write(LogLevel level, std::string_view message) const;

 private:
  std::shared_ptr<spdlog::logger> logger_;
};

}  // namespace taichi::compiler
