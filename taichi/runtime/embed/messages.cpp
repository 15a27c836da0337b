#include "taichi/runtime/embed/messages.h"

#include <cmath>
#include <cstdio>

namespace taichi::runtime::embed {
namespace {

constexpr int kLastFaultWithSubject = 3;  // A print, an assertion, and a stray read or write.

std::string format(const std::string& specifier, auto number) {
  std::string text(std::max(std::snprintf(nullptr, 0, specifier.c_str(), number), 0), '\0');
  std::snprintf(text.data(), text.size() + 1, specifier.c_str(), number);
  return text;
}

std::string fill(const Piece& blank, Word word) {
  return with_type(static_cast<Element>(blank.element), [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      const auto number = static_cast<unsigned long long>(read_as<T>(&word)) + blank.addend;
      const bool shows_bits = std::string_view("xXo").find(blank.text.back()) < 3;
      return format(blank.text, shows_bits ? number & (~0ULL >> (64 - 8 * sizeof(T))) : number);
    } else {
      const auto number = static_cast<double>(read_as<T>(&word));
      return format(blank.text, std::isnan(number) ? std::abs(number) : number);  // As Python.
    }
  });
}

std::string render(const Text& text, std::span<const Word> values) {
  std::string result;
  size_t next = 0;
  for (const Piece& piece : text) {
    const bool is_blank = piece.element != 0 && next < values.size();
    result += is_blank ? fill(piece, values[next++]) : piece.text;
  }
  return result;
}

}  // namespace

std::string message_of(const Description& description, const Report& report, Word tag) {
  const std::string& cause = description.faults.at(report.fault);
  if (report.fault == kLostPrints) return cause;
  const Exported& kernel = description.kernels.at((report.tag != 0 ? report.tag : tag) - 1);
  const Site& site = kernel.sites.at(report.site);
  std::string message = report.fault == 0 ? "" : render(description.texts[site.location], {});
  if (report.fault <= kLastFaultWithSubject)
    message += render(description.texts[site.subject], report.values);
  return message + cause;
}

}  // namespace taichi::runtime::embed
