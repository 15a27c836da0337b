#include "taichi/runtime/context.h"

#include <new>

namespace taichi::runtime {

void Context::report(Context* context, int fault, int site, const Word* values,
                     int count) noexcept {
  if (context->stopped()) return;
  if (fault == kStackOverflow) context->stop();
  if (fault != 0 && (context->failed_.load() || context->failed_.exchange(true))) return;
  const std::scoped_lock lock(context->mutex_);
  try {
    Report report{fault, site, {values, values + count}};
    if (fault == 0) {
      context->prints_.push_back(std::move(report));
    } else {
      context->first_fault_ = std::move(report);
      if (context->stop_at_fault_) context->stop();
    }
  } catch (const std::bad_alloc&) {
    context->out_of_memory_ = true;
    context->stop();
  }
}

}  // namespace taichi::runtime
