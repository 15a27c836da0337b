// Options, the log, and compiling.
#include "taichi/compiler/program.h"

#include "taichi/python/bindings.h"
#include "taichi/python/locks.h"
#include "taichi/python/traced.h"
#include "taichi/runtime/cpu/thread_pool.h"
#include "taichi/runtime/stack.h"

namespace taichi::python {
namespace {

using namespace compiler;

void bind_options(py::module_& module) {
  py::class_<Options>(module, "Options")
      .def(py::init<>())
      .def("limit_simd", [](Options& options,
                            int level) { options.simd = static_cast<codegen::cpu::Simd>(level); })
      .def("choose_arch",
           [](Options& options, int arch) { options.arch = static_cast<Arch>(arch); })
      .def_readwrite("device", &Options::device)
      .def_readwrite("only_hardware", &Options::only_hardware)
      .def_readwrite("spare_heap_bytes", &Options::spare_heap_bytes)
      .def_readwrite("stack_bytes", &Options::stack_bytes)
      .def_readwrite("debug", &Options::debug)
      .def_readwrite("report_stray_reads", &Options::report_stray_reads)
      .def_readwrite("report_stray_writes", &Options::report_stray_writes)
      .def_readwrite("vectorize", &Options::vectorize)
      .def_readwrite("threads", &Options::threads)
      .def_readwrite("random_seed", &Options::random_seed)
      .def_readwrite("profile", &Options::profile)
      .def_readwrite("cache_folder", &Options::cache_folder)
      .def_readwrite("cache_bytes", &Options::cache_bytes)
      .def_readwrite("build", &Options::build)
      .def_readwrite("verify_ir", &Options::verify_ir)
      .def_readwrite("print_ir", &Options::print_ir)
      .def_readwrite("print_llvm_ir", &Options::print_llvm_ir)
      .def_readwrite("print_optimized_llvm_ir", &Options::print_optimized_llvm_ir)
      .def_readwrite("print_asm", &Options::print_asm)
      .def_readwrite("print_lanes", &Options::print_lanes);
}

py::tuple compile(Program& program, const std::vector<ir::Function*>& functions, int slots) {
  const Traced traced = take_traced(functions, slots);
  CompileReport report;
  std::shared_ptr<const CompiledKernel> kernel;
  run_with_program_lock(program.mutex(), [&] {
    runtime::with_large_stack([&] { kernel = program.compile(traced, report); });
  });
  return py::make_tuple(std::const_pointer_cast<CompiledKernel>(kernel), report.text, report.steps);
}

// The lock is let go before any Python object is made, as that may run the garbage collector.
auto profile(Program& program) {
  const auto lock = take(program.mutex());
  std::vector<std::tuple<std::string, int64_t, double, double, double>> rows;
  for (const auto& [name, row] : program.device().profiler().statistics()) {
    rows.emplace_back(name, row.count, row.total, row.least, row.most);
  }
  return rows;
}

auto latest_events(Program& program) {
  const auto lock = take(program.mutex());
  std::vector<std::tuple<std::string, double, double>> rows;
  rows.reserve(program.device().profiler().latest_events().size());
  for (const auto& event : program.device().profiler().latest_events())
    rows.emplace_back(*event.name, event.start, event.seconds);
  return rows;
}

}  // namespace

void bind_program(py::module_& module) {
  bind_options(module);
  module.def("available_threads", [] { return runtime::cpu::available_threads(); });

  py::class_<Log>(module, "Log")
      .def(py::init<>())
      .def("set_level", [](Log& log, int level) { log.set_level(static_cast<LogLevel>(level)); })
      .def("shows",
           [](const Log& log, int level) { return log.shows(static_cast<LogLevel>(level)); })
      .def("write", [](const Log& log, int level, std::string_view message) {
        log.write(static_cast<LogLevel>(level), message);
      });

  py::class_<CompiledKernel, std::shared_ptr<CompiledKernel>>(module, "CompiledKernel")
      .def("spreads",
           [](const CompiledKernel& kernel) {
             std::vector<std::tuple<std::string, int, int>> spreads;
             spreads.reserve(kernel.tasks.size());
             for (const runtime::Task& task : kernel.tasks)
               spreads.emplace_back(task.scalar_because, task.max_threads, task.block_size);
             return spreads;
           })
      .def("tasks", [](const CompiledKernel& kernel) {
        std::vector<std::tuple<int, bool, int, int>> tasks;
        tasks.reserve(kernel.tasks.size());
        for (const runtime::Task& task : kernel.tasks)
          tasks.emplace_back(static_cast<int>(task.kind), task.parallel, task.lanes, task.site);
        return tasks;
      });

  py::class_<Program, std::shared_ptr<Program>>(module, "Program")
      .def(py::init<Options, Log>())
      .def("compile", &compile)
      .def("device_name", [](Program& program) { return program.device().name(); })
      .def("profile", &profile)
      .def("latest_events", &latest_events)
      .def("clear_profile",
           [](Program& program) {
             const auto lock = take(program.mutex());
             program.device().profiler().clear();
           })
      .def("lock", [](Program& program) { take(program.mutex()).release(); })
      .def("unlock", [](Program& program) { program.mutex().unlock(); })
      .def("after_fork", [](Program& program) { program.device().after_fork(); });
}

}  // namespace taichi::python
