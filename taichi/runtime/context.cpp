#include "taichi/runtime/context.h"

#include <new>

namespace taichi::runtime {

void Context::add(Report report) {
  if (report.fault == 0) {
    prints_.push_back(std::move(report));
  } else if (!first_fault_) {
    first_fault_ = std::move(report);
  }
}

void Context::report(Context* context, int fault, int site, const Word* values,
                     int count) noexcept {
  if (context->stopped()) return;
  if (fault == kStackOverflow) context->stop();
  if (fault != 0 && (context->failed_.load() || context->failed_.exchange(true))) return;
  const std::scoped_lock lock(context->mutex_);
  try {
    context->add({fault, site, {values, values + count}});
    if (fault != 0 && context->stop_at_fault_) context->stop();
  } catch (const std::bad_alloc&) {
    context->out_of_memory_ = true;
    context->stop();
  }
}

}  // namespace taichi::runtime
