// The way from a Python call to machine code. Once a kernel is compiled for its arguments, a call
// with numbers, fields and arrays runs no Python. The subclass, `Kernel`, does all the rest:
//
//   _flatten(args, kwargs)       the arguments as one value for each of our parameters
//   _detour(args, kwargs)        if set, may make the call in another way, or give NotImplemented
//   _template_key(value)         a hashable stand-in for a template that is not plain
//   _as_array(position, value)   a NumPy view of some other array: see foreign_arrays.py
//   _specialize(key, arguments)  traces and compiles, and enters a Specialization in the table
//   _reject_view(position)       raises
//   _as_scalar(position, value)  a Python number for some other scalar
//
// `_as_array` and `_specialize` give None if they have set a detour for this call.
#include "taichi/compiler/program.h"
#include "taichi/python/array_argument.h"
#include "taichi/python/bindings.h"
#include "taichi/python/interrupt.h"
#include "taichi/python/locks.h"
#include "taichi/python/numbers.h"
#include "taichi/runtime/stack.h"

namespace taichi::python {
namespace {

using runtime::Element;
using runtime::Memory;
using runtime::Word;

// Up to the first, a launch keeps Python's lock. Beyond the second, Ctrl-C must be able to stop it.
constexpr double kBriefCycles = 2e4;
constexpr double kLongCycles = 1e8;

struct Parameter {
  enum Kind : uint8_t { scalar, template_, array };
  Kind kind;
  int detail;  // A scalar's element type, or the number of an array's component axes.
};

// A kernel compiled for one set of templates and kinds of array.
struct Specialization {
  struct Field {
    int slot;
    std::weak_ptr<Memory> allocation;  // No kernel keeps a field alive.
    size_t byte_offset;
  };
  using Slot = std::pair<int, Element>;

  std::shared_ptr<compiler::Program> program;
  std::shared_ptr<compiler::CompiledKernel> kernel;
  std::vector<std::string> task_names;
  std::vector<int> parameter_slots;
  std::vector<Field> fields;
  std::vector<Slot> results;
  py::object make_result;       // From the list of results. None for a single number, or nothing.
  py::object inspect;           // If not None, is called before each launch.
  py::object reporter;          // Kept for a launch from `__del__` during shutdown.
  Word tag;                     // Comes back with the reports of its launches.
  std::vector<size_t> written;  // The positions of the arrays that it may write to.
};

using Parameters = std::vector<Parameter>;

struct Launcher {
  // `ti.init` replaces them, perhaps during a call, which keeps those that it began with.
  std::shared_ptr<const Parameters> parameters = std::make_shared<Parameters>();
  bool always_flatten = false;
  py::dict table;
  py::object detour = py::none();
};

py::dict as_dict(py::handle kwargs) {
  return kwargs ? py::reinterpret_borrow<py::dict>(kwargs) : py::dict();
}

class Call {
 public:
  Call(py::handle self, Launcher& launcher, py::handle args, py::handle kwargs)
      : self_(self), launcher_(launcher), arguments_(py::reinterpret_borrow<py::tuple>(args)) {
    const bool has_keywords = kwargs && PyDict_GET_SIZE(kwargs.ptr()) > 0;
    if (launcher_.always_flatten || has_keywords ||
        arguments_.size() != launcher_.parameters->size()) {
      arguments_ = invoke(self.attr("_flatten"), args, as_dict(kwargs));
    }
    parameters_ = launcher_.parameters;
  }

  // Null if the call must be made again.
  py::object run() {
    if (!read_arrays()) return {};
    const py::tuple key = make_key();
    py::object found = py::reinterpret_borrow<py::object>(unless_shutting_down(
        [&] { return PyDict_GetItemWithError(launcher_.table.ptr(), key.ptr()); }));
    if (PyErr_Occurred() != nullptr) throw py::error_already_set();
    // A field that the code was compiled against is gone: trace again, to see what its name means
    // now.
    while (is_current() && (!found || !pin_fields(value_of<const Specialization>(found.ptr())))) {
      found = unless_error(invoke(self_.attr("_specialize"), key, arguments_));
      if (found.is_none()) return {};
    }
    if (!is_current()) return {};
    const auto& specialization = value_of<const Specialization>(found.ptr());
    if (!specialization.inspect.is_none()) invoke(specialization.inspect);
    pack_arguments(specialization);
    py::object result;
    try {
      launch(specialization);
      result = unpack_results(specialization);  // An interpreted kernel runs here.
    } catch (const py::error_already_set&) {
      announce_writes(specialization);  // Those before a fault stand.
      throw;
    }
    announce_writes(specialization);
    return result;
  }

 private:
  void announce_writes(const Specialization& specialization) const {
    for (const auto& [position, view] : views_) {
      if (std::ranges::count(specialization.written, position) > 0 &&
          py::hasattr(view, "was_written"))
        invoke(view.attr("was_written"));
    }
  }

  PyObject* argument(size_t position) const { return PyTuple_GET_ITEM(arguments_.ptr(), position); }

  // If not, the arguments were read for a runtime that has since been stopped.
  bool is_current() const { return parameters_ == launcher_.parameters; }

  // Objects count by identity, through a weak reference. An int counts by value, and never equals
  // the key of a float or a bool.
  py::object template_key(PyObject* value) const {
    if (PyLong_CheckExact(value) || value == Py_None)
      return py::reinterpret_borrow<py::object>(value);
    const PyTypeObject* const type = Py_TYPE(value);
    if (type->tp_hash == PyBaseObject_Type.tp_hash && type->tp_weaklistoffset != 0) {
      return steal(PyWeakref_NewRef(value, nullptr));
    }
    return invoke(self_.attr("_template_key"), value);
  }

  Py_ssize_t count(Parameter::Kind kind) const {
    return std::ranges::count(*parameters_, kind, &Parameter::kind);
  }

  bool read_arrays() {
    arrays_.reserve(count(Parameter::array));
    for (size_t k = 0; k < parameters_->size(); ++k) {
      const auto [kind, component_axes] = (*parameters_)[k];
      if (kind != Parameter::array || arrays_.emplace_back().read(argument(k), component_axes))
        continue;
      // A view may be a copy, which two parameters must share.
      const auto same = std::ranges::find_if(
          views_, [&](const auto& earlier) { return argument(earlier.first) == argument(k); });
      const py::object view = same != views_.end()
                                  ? same->second
                                  : invoke(self_.attr("_as_array"), py::int_(k), argument(k));
      views_.emplace_back(k, view);
      if (!arrays_.back().read(view, component_axes)) return false;
      if (py::hasattr(view, "is_on_device")) arrays_.back().mark_as_lent();
    }
    return true;
  }

  // A key has an item for each template, in order, and then the signatures of the arrays as bytes.
  py::tuple make_key() {
    const Py_ssize_t arrays = std::ssize(arrays_);
    py::tuple key(count(Parameter::template_) + (arrays > 0 ? 1 : 0));
    Py_ssize_t filled = 0;
    for (size_t k = 0; k < parameters_->size(); ++k) {
      if ((*parameters_)[k].kind != Parameter::template_) continue;
      PyTuple_SET_ITEM(key.ptr(), filled++, template_key(argument(k)).release().ptr());
    }
    if (arrays == 0) return key;

    ArrayArgument::mark_overlaps(arrays_);
    constexpr Py_ssize_t kSize = sizeof(ArrayArgument::Signature);
    py::object bytes = steal(PyBytes_FromStringAndSize(nullptr, arrays * kSize));
    for (Py_ssize_t k = 0; k < arrays; ++k)
      runtime::write_as(PyBytes_AS_STRING(bytes.ptr()) + k * kSize, arrays_[k].signature());
    PyTuple_SET_ITEM(key.ptr(), filled, bytes.release().ptr());
    return key;
  }

  bool pin_fields(const Specialization& specialization) {
    frame_.assign(specialization.kernel->slots, 0);
    pins_.clear();
    pins_.reserve(specialization.fields.size());
    return std::ranges::all_of(specialization.fields, [&](const Specialization::Field& field) {
      const auto& memory =
          pins_.emplace_back(field.allocation.lock(), field.slot, field.byte_offset).memory;
      return memory && !memory->retired();
    });
  }

  // Compiled code takes it that no array is a field.
  void refuse_view_of_field(size_t position, const ArrayArgument& array) const {
    const runtime::HostArray span = array.as_host_array(0);
    for (const runtime::Binding& field : pins_) {
      const Memory& memory = *field.memory;
      if (span.lowest < memory.data() + memory.size() && memory.data() < span.past_highest)
        invoke(self_.attr("_reject_view"), py::int_(position));
    }
  }

  void pack_arguments(const Specialization& specialization) {
    const bool on_gpu = specialization.program->options().arch != compiler::Arch::cpu;
    auto array = arrays_.begin();
    for (size_t k = 0; k < parameters_->size(); ++k) {
      const auto [kind, detail] = (*parameters_)[k];
      Word* const slot = &frame_[specialization.parameter_slots[k]];
      if (kind == Parameter::array) {
        if (on_gpu && !array->is_ndarray()) {
          (array->is_lent() ? lent_arrays_ : host_arrays_)
              .push_back(array->as_host_array(specialization.parameter_slots[k]));
        }
        if (!array->is_ndarray()) refuse_view_of_field(k, *array);
        (array++)->write(slot);
      }
      if (kind != Parameter::scalar || from_python(static_cast<Element>(detail), slot, argument(k)))
        continue;
      const py::object converted = invoke(self_.attr("_as_scalar"), py::int_(k), argument(k));
      from_python(static_cast<Element>(detail), slot, converted.ptr());
    }
  }

  void launch(const Specialization& specialization) {
    compiler::Program& program = *specialization.program;
    const runtime::Kernel& kernel = *specialization.kernel;
    runtime::Context context(program.options().debug);
    runtime::Launch launch{
        kernel, frame_, pins_, host_arrays_, !specialization.results.empty(), specialization.tag};
    if (program.options().profile) launch.task_names = specialization.task_names;
    launch.lent_arrays = lent_arrays_;
    const auto start = [&] { program.device().launch(launch, context); };
    const auto run = [&] {
      kernel.needs_large_stack ? runtime::with_large_stack(std::cref(start)) : start();
    };
    // Any launch on a GPU may have to wait for earlier ones.
    const bool on_gpu = program.options().arch != compiler::Arch::cpu;
    if (kernel.cycles <= kBriefCycles && !on_gpu && program.mutex().try_lock()) {
      const std::scoped_lock lock(std::adopt_lock, program.mutex());
      run();
    } else {
      std::optional<InterruptWatch> watch;
      if (kernel.cycles > kLongCycles && !on_gpu) watch.emplace(context);
      run_with_program_lock(program.mutex(), run);
    }
    if (context.out_of_memory()) throw std::bad_alloc();
    if (context.stopped() && PyErr_CheckSignals() != 0) throw py::error_already_set();
    deliver(context, specialization.tag, specialization.reporter);
  }

  py::object unpack_results(const Specialization& specialization) const {
    const auto number = [&](const Specialization::Slot& slot) {
      return steal(to_python(slot.second, &frame_[slot.first]));
    };
    if (specialization.make_result.is_none()) {
      return specialization.results.empty() ? py::none() : number(specialization.results[0]);
    }
    py::list numbers;
    for (const Specialization::Slot& slot : specialization.results) numbers.append(number(slot));
    return invoke(specialization.make_result, numbers);
  }

  py::handle self_;
  Launcher& launcher_;
  std::shared_ptr<const Parameters> parameters_;
  py::tuple arguments_;
  std::vector<ArrayArgument> arrays_;
  std::vector<std::pair<size_t, py::object>> views_;
  std::vector<runtime::Binding> pins_;
  std::vector<runtime::HostArray> host_arrays_;
  std::vector<runtime::HostArray> lent_arrays_;
  std::vector<Word> frame_;
};

PyObject* call(PyObject* self, PyObject* args, PyObject* kwargs) {
  return run_slot<PyObject*>(nullptr, [&] {
    auto& launcher = value_of<Launcher>(self);
    py::object result;
    while (!result) {
      if (!launcher.detour.is_none()) {
        result = invoke(py::object(launcher.detour), self, args, as_dict(kwargs));
        if (!result.is(py::handle(Py_NotImplemented))) break;
      }
      result = Call(self, launcher, args, kwargs).run();
    }
    return result.release().ptr();
  });
}

Specialization make_specialization(
    std::shared_ptr<compiler::Program> program, std::shared_ptr<compiler::CompiledKernel> kernel,
    std::vector<std::string> task_names, std::vector<int> parameter_slots,
    const std::vector<std::tuple<int, std::shared_ptr<Memory>, size_t>>& fields,
    const std::vector<std::pair<int, int>>& results, py::object make_result, py::object inspect,
    Word tag) {
  Specialization made{std::move(program), std::move(kernel), std::move(task_names),
                      std::move(parameter_slots)};
  for (const auto& [slot, allocation, offset] : fields)
    made.fields.push_back({slot, allocation, offset});
  for (const auto& [slot, element] : results)
    made.results.emplace_back(slot, static_cast<Element>(element));
  made.make_result = std::move(make_result);
  made.inspect = std::move(inspect);
  made.reporter = find_reporter();
  made.tag = tag;
  return made;
}

// A kernel can be part of a cycle through its table: its result's type may have methods that name
// it.
template <class T, auto... members>
void show_to_collector(PyHeapTypeObject* type) {
  type->ht_type.tp_flags |= Py_TPFLAGS_HAVE_GC;
  type->ht_type.tp_traverse = [](PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (const T* const value = value_if_made<T>(self)) {
      for (PyObject* const member : {(value->*members).ptr()...}) Py_VISIT(member);
    }
    return 0;
  };
}

void set_up_launcher(PyHeapTypeObject* type) {
  show_to_collector<Launcher, &Launcher::table, &Launcher::detour>(type);
  type->ht_type.tp_clear = [](PyObject* self) {  // The table clears itself.
    if (auto* const launcher = value_if_made<Launcher>(self)) launcher->detour = py::none();
    return 0;
  };
  type->ht_type.tp_call = call;
}

}  // namespace

void bind_launcher(py::module_& module) {
  py::class_<Specialization>(
      module, "Specialization",
      py::custom_type_setup(show_to_collector<Specialization, &Specialization::make_result,
                                              &Specialization::inspect, &Specialization::reporter>))
      .def(py::init(&make_specialization))
      .def_readwrite("written", &Specialization::written);

  py::class_<Launcher>(module, "Launcher", py::custom_type_setup(set_up_launcher))
      .def(py::init([] { return Launcher{.always_flatten = true}; }))
      .def_readwrite("_detour", &Launcher::detour)
      .def_readonly("_table", &Launcher::table)
      .def("_set_parameters",
           [](Launcher& launcher, const std::vector<std::pair<int, int>>& parameters,
              bool always_flatten) {
             Parameters made;
             for (const auto& [kind, detail] : parameters)
               made.push_back({static_cast<Parameter::Kind>(kind), detail});
             launcher.parameters = std::make_shared<Parameters>(std::move(made));
             launcher.always_flatten = always_flatten;
           });
}

}  // namespace taichi::python
