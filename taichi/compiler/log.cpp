#include "taichi/compiler/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

namespace taichi::compiler {
namespace {

spdlog::level::level_enum translate(LogLevel level) {
  static_assert(static_cast<int>(LogLevel::off) == spdlog::level::off);
  return static_cast<spdlog::level::level_enum>(level);
}

}  // namespace

Log::Log()
    : logger_(std::make_shared<spdlog::logger>(
          "taichi", std::make_shared<spdlog::sinks::stderr_color_sink_mt>())) {
  logger_->set_pattern("[%n] %^%l%$: %v");
}

void Log::set_level(LogLevel level) { logger_->set_level(translate(level)); }

bool Log::shows(LogLevel level) const { return logger_->should_log(translate(level)); }

void Log::write(LogLevel level, std::string_view message) const {
  logger_->log(translate(level), message);
}

}  // namespace taichi::compiler
