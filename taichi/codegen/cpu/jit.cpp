#include "taichi/codegen/cpu/jit.h"

#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>

#include <atomic>

#include "taichi/codegen/cpu/symbols.h"
#include "taichi/codegen/llvm/errors.h"

// The compiler's own conversions. LLVM calls them on processors without F16C, and where it has
// merged the two steps between an f64 and an f16.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" float __extendhfsf2(_Float16);
extern "C" double __extendhfdf2(_Float16);
extern "C" _Float16 __truncsfhf2(float);
extern "C" _Float16 __truncdfhf2(double);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace taichi::codegen::cpu {

namespace orc = llvm::orc;

struct Jit::Session {
  orc::ExecutionSession session{unwrap(orc::SelfExecutorProcessControl::Create())};
  orc::ObjectLinkingLayer linker{session};
  orc::JITDylib& runtime = session.createBareJITDylib("runtime");
  std::atomic<uint64_t> libraries = 0;

  ~Session() { llvm::consumeError(session.endSession()); }
};

Jit::Jit(void* report) : session_(std::make_shared<Session>()) {
  orc::SymbolMap symbols;
  const auto offer = [&](const char* name, auto* address) {
    symbols[session_->session.intern(name)] = {orc::ExecutorAddr::fromPtr(address),
                                               llvm::JITSymbolFlags::Exported};
  };
  offer(kReportSymbol, report);
  offer("__extendhfsf2", &__extendhfsf2);
  offer("__extendhfdf2", &__extendhfdf2);
  offer("__truncsfhf2", &__truncsfhf2);
  offer("__truncdfhf2", &__truncdfhf2);
  check(session_->runtime.define(orc::absoluteSymbols(std::move(symbols))));
  // The C library: memset, and the few math functions that are not expanded.
  session_->runtime.addGenerator(
      unwrap(orc::DynamicLibrarySearchGenerator::Load("libm.so.6", '\0')));
}

Jit::Code Jit::load(std::span<const std::string> objects, size_t tasks) {
  orc::ExecutionSession& session = session_->session;
  orc::JITDylib& library = session.createBareJITDylib(std::to_string(session_->libraries++));
  Code code;
  code.lease = std::shared_ptr<orc::JITDylib>(&library, [owner = session_](orc::JITDylib* unused) {
    llvm::consumeError(owner->session.removeJITDylib(*unused));
  });
  library.addToLinkOrder(session_->runtime);
  for (const std::string& object : objects)
    check(session_->linker.add(library, llvm::MemoryBuffer::getMemBufferCopy(object)));
  for (size_t k = 0; k < tasks; ++k) {
    code.tasks.push_back(
        unwrap(session.lookup({&library}, task_symbol(k))).getAddress().toPtr<void*>());
  }
  return code;
}

}  // namespace taichi::codegen::cpu
