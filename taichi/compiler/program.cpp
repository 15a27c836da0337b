#include "taichi/compiler/program.h"

#include <chrono>
#include <sstream>
#include <utility>

#include "taichi/codegen/cpu/compile.h"
#include "taichi/ir/text.h"
#include "taichi/ir/verify.h"

namespace taichi::compiler {
namespace {

// Kernels that nothing refers to stay loaded for the next object of the same class, up to here.
constexpr size_t kMaxLoadedKernels = 2048;

class Stopwatch {
 public:
  std::string lap() {
    const auto last = std::exchange(start_, std::chrono::steady_clock::now());
    return std::to_string(
               std::chrono::duration_cast<std::chrono::microseconds>(start_ - last).count()) +
           " us";
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace

Program::Program(Options options, Log log)
    : options_(std::move(options)),
      log_(std::move(log)),
      target_(codegen::cpu::host_target(options_.simd)),
      device_(options_.threads, options_.random_seed) {
  if (!options_.cache_folder.empty()) cache_.emplace(options_.cache_folder, options_.cache_bytes);
}

// All that a kernel captured is in its IR, and nothing else but these settings shapes its code.
std::string Program::key_of(const Traced& traced) const {
  std::ostringstream text;
  text << options_.build << '\n'
       << target_.cpu << ' ' << target_.features << '\n'
       << options_.report_stray_reads << options_.report_stray_writes << options_.vectorize << ' '
       << traced.slots << '\n'
       << ir::to_text(traced.kernel);
  for (const ir::Function& routine : traced.routines) text << "routine\n" << ir::to_text(routine);
  return digest(text.view());
}

CacheEntry Program::build(const Traced& traced, Listings& listings) const {
  const auto listing = [&](bool wanted, std::string_view title) -> codegen::cpu::Listings::Show {
    if (!wanted) return {};
    return [&listings, title](std::string_view text) {
      listings.text.append("--- ").append(title).append(" ---\n").append(text);
    };
  };
  Stopwatch stopwatch;
  std::string previous;
  const auto observe = [&](std::string_view pass, const ir::Function& function) {
    if (log_.shows(LogLevel::trace))
      log_.write(LogLevel::trace, std::string(pass) + ": " + stopwatch.lap());
    if (options_.verify_ir) ir::verify(function);
    if (!options_.print_ir) return;
    const std::string text = ir::to_text(function);
    if (std::exchange(previous, text) != text) listing(true, "after " + std::string(pass))(text);
  };
  Lowered lowered = lower(traced, options_, target_.register_bits(), observe);

  std::vector<const ir::Function*> functions;
  for (const passes::Task& task : lowered.tasks.list) {
    functions.push_back(&task.function);
    listings.scalar_because.push_back(task.scalar_because);
  }
  if (functions.empty()) return {std::move(lowered.kernel), {}};
  std::string object = codegen::cpu::compile(
      functions, lowered.routines, target_,
      {.llvm_ir = listing(options_.print_llvm_ir, "LLVM IR"),
       .optimized_llvm_ir = listing(options_.print_optimized_llvm_ir, "optimised LLVM IR"),
       .assembly = listing(options_.print_asm, "assembly")});
  log_.write(LogLevel::trace, "LLVM: " + stopwatch.lap());
  return {std::move(lowered.kernel), std::move(object)};
}

std::shared_ptr<const CompiledKernel> Program::load(CacheEntry entry) {
  auto kernel = std::make_shared<CompiledKernel>(CompiledKernel{std::move(entry.kernel)});
  if (kernel->tasks.empty()) return kernel;
  if (!jit_) jit_.emplace(reinterpret_cast<void*>(&runtime::Context::report));
  codegen::cpu::Jit::Code code = jit_->load(entry.object, kernel->tasks.size());
  for (size_t k = 0; k < code.tasks.size(); ++k) {
    kernel->tasks[k].code = reinterpret_cast<runtime::TaskCode*>(code.tasks[k]);
  }
  kernel->lease = std::move(code.lease);
  return kernel;
}

std::shared_ptr<const CompiledKernel> Program::compile(const Traced& traced, Listings& listings) {
  // There would be nothing to show of a kernel that came from a cache.
  if (options_.prints()) return load(build(traced, listings));

  const std::string key = key_of(traced);
  if (const auto found = loaded_.find(key); found != loaded_.end()) return found->second;
  std::optional<CacheEntry> entry = cache_ ? cache_->find(key) : std::nullopt;
  log_.write(LogLevel::debug, "kernel " + key + (entry ? " is in the cache" : " must be compiled"));
  if (!entry) {
    entry = build(traced, listings);
    if (cache_) cache_->store(key, *entry);
  }
  if (loaded_.size() >= kMaxLoadedKernels) {
    std::erase_if(loaded_, [](const auto& item) { return item.second.use_count() == 1; });
  }
  return loaded_[key] = load(std::move(*entry));
}

}  // namespace taichi::compiler
