#include "tests/cuda_double/context.h"

#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <mutex>

namespace cuda_double {
namespace {

pid_t initialized_in = 0;
CUresult lasting_error = CUDA_SUCCESS;

bool is_lasting(CUresult result) {
  return result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_LAUNCH_TIMEOUT ||
         result == CUDA_ERROR_ASSERT ||
         (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED);
}

// From `CUresult cuInit(unsigned int)`.
std::string name_of(const std::source_location& call) {
  const std::string_view signature = call.function_name();
  const size_t start = signature.find(' ') + 1;
  return std::string(signature.substr(start, signature.find('(') - start));
}

void check_state(Needs needs) {
  if (needs >= Needs::init)
    require(initialized_in == getpid(), CUDA_ERROR_NOT_INITIALIZED, "no cuInit in this process");
  if (needs >= Needs::context) {
    require(this_thread().pushed > 0 && context().retained > 0, CUDA_ERROR_INVALID_CONTEXT,
            "no context is current");
    require(lasting_error == CUDA_SUCCESS, lasting_error);
  }
  if (needs >= Needs::no_capture && this_thread().capturing != nullptr) {
    context().streams[this_thread().capturing].capture_is_spoilt = true;
    throw Failure{CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a graph is being captured"};
  }
}

}  // namespace

Context& context() {
  static auto* const only = new Context;  // Calls may come while the process ends.
  return *only;
}

ThreadState& this_thread() {
  thread_local ThreadState state;
  return state;
}

int64_t setting(const std::string& name, int64_t otherwise) {
  const char* const text = std::getenv(("CUDA_DOUBLE_" + name).c_str());
  return text != nullptr ? std::strtoll(text, nullptr, 10) : otherwise;
}

void mark_initialized() {
  require(initialized_in == 0 || initialized_in == getpid(), CUDA_ERROR_NOT_INITIALIZED);
  initialized_in = getpid();
}

bool is_ruined() { return lasting_error != CUDA_SUCCESS; }

CUresult serve(Needs needs, const Work& body, std::source_location call) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const std::string name = name_of(call);
  if (const char* const path = std::getenv("CUDA_DOUBLE_CALLS"))
    std::ofstream(path, std::ios::app) << name << '\n';
  try {
    check_state(needs);
    const auto injected = static_cast<CUresult>(setting("FAIL_" + name, CUDA_SUCCESS));
    require(injected == CUDA_SUCCESS, injected);
    body();
    return CUDA_SUCCESS;
  } catch (const Failure& failure) {
    if (!failure.why.empty())
      std::fprintf(stderr, "CUDA test double: %s: %s\n", name.c_str(), failure.why.c_str());
    if (is_lasting(failure.result)) lasting_error = failure.result;
    return failure.result;
  } catch (const std::bad_alloc&) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
}

}  // namespace cuda_double
