// Commands go to one stream as they come, which orders them. A batch is only the event at its end.
#include <array>
#include <atomic>
#include <chrono>
#include <functional>
#include <sstream>

#include "taichi/runtime/cuda/api.h"
#include "taichi/runtime/cuda/open.h"
#include "taichi/runtime/device.h"

namespace taichi::runtime::cuda {
namespace {

// The device's primary context, which PyTorch and others share.
class Connection {
 public:
  explicit Connection(int number) : ordinal(number) {
    int count = 0;
    cu.check(cu.count_devices(&count), "list its devices");
    if (number < 0 || number >= count) {
      throw DeviceError("TI_VISIBLE_DEVICE is " + std::to_string(number) +
                        ", and the last CUDA device is number " + std::to_string(count - 1) + ".");
    }
    cu.check(cu.get_device(&device, number), "find the device");
    cu.check(cu.retain_context(&context, device), "open the device");
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() {
    if (!cu.is_forked()) cu.release_context(device);
  }

  // Makes a call in this context, from any thread, and leaves the thread's own as it was.
  template <class... Parameters, class... Arguments>
  int attempt(int (*function)(Parameters...), Arguments... arguments) const {
    if (cu.is_forked()) return kNotInitialized;
    if (const int result = cu.push_context(context); result != 0) return result;
    const int result = function(arguments...);
    Handle popped = nullptr;
    cu.pop_context(&popped);
    return result;
  }

  template <class Function, class... Arguments>
  void call(const char* doing, Function function, Arguments... arguments) const {
    const int result = attempt(function, arguments...);
    if (result != 0) has_failed_ = true;
    cu.check(result, doing);
  }

  // After a failure nobody else waits for the work in flight, which may use what is destroyed.
  void settle() const {
    if (has_failed_.exchange(false)) attempt(cu.wait_for_context);
  }

  int attribute(int which) const {
    int value = 0;
    cu.check(cu.device_attribute(&value, which, device), "describe the device");
    return value;
  }

  const Api cu;
  int ordinal;
  int device = 0;
  Handle context = nullptr;

 private:
  mutable std::atomic<bool> has_failed_ = false;
};

// A handle, with the function that destroys it.
template <class Kind = Handle>
class Owned {
 public:
  Owned(std::shared_ptr<Connection> connection, int (*destroy)(Kind))
      : connection_(std::move(connection)), destroy_(destroy) {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (handle == Kind{}) return;
    connection_->settle();
    connection_->attempt(destroy_, handle);
  }

  Kind handle{};

 private:
  std::shared_ptr<Connection> connection_;
  int (*destroy_)(Kind);
};

struct Buffer : gpu::Buffer {
  explicit Buffer(const std::shared_ptr<Connection>& c)
      : on_device(c, c->cu.free), pinned(c, c->cu.free_pinned) {}

  Owned<Address> on_device;
  Owned<> pinned;
};

struct Module : gpu::Code {
  explicit Module(const std::shared_ptr<Connection>& c) : module(c, c->cu.unload_module) {}

  Owned<> module;
  Handle function = nullptr;
  int block_size = 0;
  int shared_bytes = 0;
};

struct Graph : gpu::Recording {
  explicit Graph(const std::shared_ptr<Connection>& c) : runnable(c, c->cu.destroy_graph_exec) {}

  Owned<> runnable;
};

class Driver : public gpu::Driver {
 public:
  Driver(std::shared_ptr<Connection> connection, int capability, int64_t stack_bytes)
      : c_(std::move(connection)),
        stack_bytes_(stack_bytes),
        stream_(c_, cu_.destroy_stream),
        recorder_(c_, cu_.destroy_stream) {
    std::array<char, 256> name{};
    cu_.check(cu_.device_name(name.data(), name.size() - 1, c_->device), "describe the device");
    properties_ = {.name = name.data(),
                   .identity = "sm_" + std::to_string(capability),
                   .max_blocks = c_->attribute(kMaxGridX),
                   .resident_threads = int64_t{2048} * c_->attribute(kMultiprocessors)};
    cu_.check(cu_.device_memory(&properties_.largest_buffer, c_->device), "describe the device");
    // It keeps in order with the default stream, where other libraries work on views of our memory.
    c_->call("make a stream", cu_.create_stream, &stream_.handle, 0U);
    c_->call("make a stream", cu_.create_stream, &recorder_.handle, kStreamNonBlocking);
    for (Batch& batch : batches_) batch.end = make_event(kEventWithoutTiming);
  }

  std::unique_ptr<gpu::Buffer> allocate(size_t bytes, bool for_host) override {
    auto made = std::make_unique<Buffer>(c_);
    const int result =
        for_host ? c_->attempt(cu_.allocate_pinned, &made->pinned.handle, bytes, kPinnedDeviceMap)
                 : c_->attempt(cu_.allocate, &made->on_device.handle, bytes);
    if (result == kOutOfMemory) throw gpu::OutOfMemory();
    cu_.check(result, "allocate memory");
    Address address = made->on_device.handle;
    if (for_host) c_->call("map memory", cu_.address_of_pinned, &address, made->pinned.handle, 0U);
    made->address = address;
    made->mapped = static_cast<std::byte*>(made->pinned.handle);
    made->size = bytes;
    return made;
  }

  void borrow(Word address) override {
    int owner = -1;
    c_->call("find the device of an array", cu_.pointer_attribute, &owner, kPointerDeviceOrdinal,
             Address{address});
    if (owner != c_->ordinal) {
      throw DeviceError("An array is on GPU " + std::to_string(owner) +
                        ", but kernels run on GPU " + std::to_string(c_->ordinal) +
                        ". TI_VISIBLE_DEVICE chooses that.");
    }
    c_->call("wait for other libraries", cu_.wait_for_context);
  }

  // The driver keeps what it has compiled in a cache of its own.
  std::shared_ptr<gpu::Code> load(const std::string& binary, std::string& /*saved*/) override {
    auto made = std::make_shared<Module>(c_);
    std::string word;
    bool recurses = false;
    int64_t call_bytes = 0;  // The most that one call takes.
    std::istringstream(binary.substr(0, binary.find('\n'))) >> word >> word >> made->block_size >>
        word >> made->shared_bytes >> word >> recurses >> word >> call_bytes;

    std::array<char, 2048> log{};
    std::array options = {kJitErrorLog, kJitErrorLogBytes};
    std::array values = {static_cast<void*>(log.data()), std::bit_cast<void*>(log.size() - 1)};
    const int result = c_->attempt(cu_.load_module, &made->module.handle, binary.c_str(), 2U,
                                   options.data(), values.data());
    cu_.check(result, (std::string("compile a kernel") +
                       (log[0] != 0 ? " (" + std::string(log.data()) + ")" : ""))
                          .c_str());
    c_->call("find a kernel", cu_.get_function, &made->function, made->module.handle, "task");
    c_->call("reserve shared memory", cu_.set_attribute, made->function, kFunctionMaxSharedBytes,
             made->shared_bytes);
    reserve_stacks(made->function, recurses ? stack_bytes_ + call_bytes : 0);
    int blocks = 0;
    c_->call("size a kernel", cu_.resident_blocks, &blocks, made->function, made->block_size,
             size_t(made->shared_bytes));
    made->resident_threads =
        int64_t{std::max(blocks, 1)} * made->block_size * c_->attribute(kMultiprocessors);
    return made;
  }

  void begin(int batch) override { batch_ = &batches_[batch]; }

  void copy(gpu::Spot to, gpu::Spot from, size_t bytes) override {
    if (from.buffer->mapped != nullptr) {
      c_->call("copy to the device", cu_.upload, to.address(), from.buffer->mapped + from.offset,
               bytes, stream_.handle);
    } else if (to.buffer->mapped != nullptr) {
      c_->call("copy from the device", cu_.download, to.buffer->mapped + to.offset, from.address(),
               bytes, stream_.handle);
    } else {
      c_->call("copy", cu_.copy, to.address(), from.address(), bytes, stream_.handle);
    }
  }

  void fill(gpu::Spot to, size_t bytes, uint32_t pattern) override {
    c_->call("fill memory", cu_.fill, to.address(), pattern, bytes / 4, stream_.handle);
  }

  void dispatch(const gpu::Code& code, int64_t blocks, std::span<const Word> pushed) override {
    const auto& module = static_cast<const Module&>(code);
    parameters_.clear();
    for (const Word& word : pushed) parameters_.push_back(const_cast<Word*>(&word));
    c_->call("launch a kernel", cu_.launch, module.function, unsigned(blocks), 1U, 1U,
             unsigned(module.block_size), 1U, 1U, unsigned(module.shared_bytes), stream_.handle,
             parameters_.data(), nullptr);
  }

  void barrier() override {}

  std::shared_ptr<gpu::Recording> record(const std::function<void()>& commands) override {
    Owned<> graph(c_, cu_.destroy_graph);
    c_->call("record a graph", cu_.begin_capture, recorder_.handle, kCaptureThreadLocal);
    std::swap(stream_.handle, recorder_.handle);
    try {
      commands();
    } catch (...) {  // While it captures, this thread could not even free memory.
      std::swap(stream_.handle, recorder_.handle);
      c_->attempt(cu_.end_capture, recorder_.handle, &graph.handle);
      throw;
    }
    std::swap(stream_.handle, recorder_.handle);
    c_->call("record a graph", cu_.end_capture, recorder_.handle, &graph.handle);
    auto made = std::make_shared<Graph>(c_);
    c_->call("compile a graph", cu_.instantiate_graph, &made->runnable.handle, graph.handle,
             Address{0});
    return made;
  }

  void replay(const gpu::Recording& recording) override {
    c_->call("launch a graph", cu_.launch_graph,
             static_cast<const Graph&>(recording).runnable.handle, stream_.handle);
  }

  void stamp(int number) override {
    if (number == 0) batch_->began = std::chrono::steady_clock::now();
    if (number == std::ssize(batch_->stamps)) batch_->stamps.push_back(make_event(0));
    c_->call("record a time", cu_.record_event, batch_->stamps[number]->handle, stream_.handle);
  }

  void submit() override {
    c_->call("submit work", cu_.record_event, batch_->end->handle, stream_.handle);
  }

  std::vector<double> wait(int number, int stamps) override {
    const Batch& batch = batches_[number];
    c_->call("finish its work", cu_.wait_for_event, batch.end->handle);
    // Events only have distances, so the first is put where the host recorded it.
    clock_ =
        std::max(clock_, std::chrono::duration<double>(batch.began.time_since_epoch()).count());
    std::vector<double> seconds;
    for (int k = 0; k < stamps; ++k) {
      float milliseconds = 0;
      c_->call("read a time", cu_.time_between, &milliseconds,
               batch.stamps[std::max(k - 1, 0)]->handle, batch.stamps[k]->handle);
      seconds.push_back(clock_ += milliseconds * 1e-3);
    }
    return seconds;
  }

 private:
  struct Batch {
    std::unique_ptr<Owned<>> end;
    std::vector<std::unique_ptr<Owned<>>> stamps;
    std::chrono::steady_clock::time_point began;
  };

  // Every resident thread gets this much, which is gigabytes in all. The limit covers the kernel's
  // own variables too, and other kernels and libraries count on it, so it only grows. A launch
  // would raise it too, but a launch that fails ends all use of the queue.
  void reserve_stacks(Handle function, int64_t for_calls) {
    int own = 0;
    size_t limit = 0;
    c_->call("size a kernel", cu_.get_attribute, &own, kFunctionLocalBytes, function);
    c_->call("reserve stacks", cu_.get_limit, &limit, kLimitStackSize);
    const auto needed = static_cast<size_t>(own + for_calls);
    if (needed <= limit) return;
    // The driver may refuse so much, or give less without a word.
    const int result = c_->attempt(cu_.set_limit, kLimitStackSize, needed);
    c_->call("reserve stacks", cu_.get_limit, &limit, kLimitStackSize);
    if (result != 0 || limit < needed) {
      throw DeviceError(
          "The GPU has no room for a stack of " + std::to_string(needed) +
          " bytes in each thread. " +
          (for_calls > 0 ? "Lower `cuda_stack_limit`." : "Keep large tables in fields."));
    }
  }

  std::unique_ptr<Owned<>> make_event(unsigned flags) {
    auto event = std::make_unique<Owned<>>(c_, cu_.destroy_event);
    c_->call("make an event", cu_.create_event, &event->handle, flags);
    return event;
  }

  std::shared_ptr<Connection> c_;
  const Api& cu_ = c_->cu;
  int64_t stack_bytes_;
  Owned<> stream_;
  Owned<> recorder_;  // A capture of `stream_` would make the default stream fail in all threads.
  std::array<Batch, gpu::kBatches> batches_;
  Batch* batch_ = nullptr;
  std::vector<void*> parameters_;
  double clock_ = 0;
};

}  // namespace

Opened open(int number, int64_t stack_bytes) {
  const auto connection = std::make_shared<Connection>(number);
  const int capability =
      10 * connection->attribute(kCapabilityMajor) + connection->attribute(kCapabilityMinor);
  if (capability < kOldestCapability) {
    throw DeviceError("The GPU is too old: its compute capability is " +
                      std::to_string(capability / 10) + "." + std::to_string(capability % 10) +
                      ", and 7.0 is needed.");
  }
  return {std::make_shared<Driver>(connection, capability, stack_bytes), capability,
          connection->attribute(kMaxThreadsPerBlock), connection->attribute(kMaxSharedBytesOptIn)};
}

}  // namespace taichi::runtime::cuda
