#include "taichi/runtime/embed/instance.h"

#include <cstdio>

#include "taichi/runtime/embed/messages.h"
#include "taichi/runtime/embed/status.h"
#include "taichi/runtime/stack.h"

namespace taichi::runtime::embed {
namespace {

constexpr int kMaxThreads = 4096;

int64_t length_of(const Pointer::Axis& axis, const Word* words) {
  return axis.word == kNone ? axis.length : static_cast<int64_t>(words[axis.word]);
}

// As ArrayParameter expects it: the address, the number of elements, and each extent and stride.
void write_array(const Pointer& pointer, const Word* words, Word* slots) {
  slots[0] = words[pointer.word];
  slots[1] = 1;
  for (size_t k = pointer.axes.size(); k-- > 0;) {
    slots[2 + 2 * k] = length_of(pointer.axes[k], words);
    slots[3 + 2 * k] = slots[1];
    slots[1] *= slots[2 + 2 * k];
  }
}

}  // namespace

Instance::Instance(const Image& image, const Options& options) : image_(image), options_(options) {
  if (image.format != kFormat) {
    throw Failure(Status::system_error,
                  "This program links libraries that different releases have exported. Export "
                  "them with one release, or link them as shared libraries.");
  }
  if (options.threads < 0 || options.threads > kMaxThreads || options.simd < 0 || options.gpu < 0) {
    throw Failure(Status::bad_argument, "No option may be negative, and `threads` is at most " +
                                            std::to_string(kMaxThreads) + ".");
  }
  description_ = from_bytes<Description>({image.description, image.description_bytes});
  image.open(options, description_, opened_);

  TaskCode* const* code = image.tasks;
  for (Exported& kernel : description_.kernels) {
    for (Variant& variant : kernel.variants) {
      for (Task& task : variant.kernel.tasks) task.code = opened_.load ? nullptr : *code++;
    }
    choose_variant(kernel);
  }
  for (const auto& [bytes, heap] : description_.storages) {
    memories_.push_back(heap.empty() ? opened_.device->allocate(bytes)
                                     : opened_.device->make_heap(heap[0]));
  }
}

// Drops those before the first that the device can run.
void Instance::choose_variant(Exported& kernel) const {
  const auto has = [&](const std::string& feature) { return opened_.features.contains(feature); };
  for (auto& variants = kernel.variants;; variants.erase(variants.begin())) {
    const auto lack = std::ranges::find_if_not(variants[0].needs, has);
    if (lack == variants[0].needs.end()) return;
    if (variants.size() == 1) {
      throw DeviceError("`" + kernel.name + "` needs " + *lack + ", which " + opened_.name +
                        " lacks.");
    }
  }
}

// A GPU's driver compiles as it loads, so that waits for the first launch.
const Kernel& Instance::loaded(Exported& kernel) const {
  Variant& variant = kernel.variants[0];
  for (; !variant.binaries.empty(); variant.binaries.pop_back()) {
    variant.kernel.tasks[variant.binaries.size() - 1].gpu_code =
        opened_.load(variant.binaries.back());
  }
  return variant.kernel;
}

Instance::Span Instance::check(const Function& function, const Pointer& pointer,
                               const Word* words) {
  const auto refuse = [&](const std::string& why) {
    throw Failure(Status::bad_argument, function.name + ": `" + pointer.name + "` " + why + ".");
  };
  double rough_count = 1;  // It cannot overflow.
  Word count = 1;
  for (const Pointer::Axis& axis : pointer.axes) {
    const int64_t length = length_of(axis, words);
    if (length < 0 || length > INT32_MAX)
      refuse("cannot have an axis of length " + std::to_string(length));
    rough_count *= static_cast<double>(length);
    count *= length;
  }
  if (rough_count > static_cast<double>(pointer.most_elements))
    refuse("may hold at most " + std::to_string(pointer.most_elements) + " numbers");
  if (pointer.count_word != kNone && words[pointer.count_word] != count) {
    refuse("must hold " + std::to_string(count) + " numbers, not " +
           std::to_string(static_cast<int64_t>(words[pointer.count_word])));
  }
  if (count == 0) return {};
  const Word address = words[pointer.word];
  if (address == 0) refuse("is a null pointer");
  if (address % pointer.element_bytes != 0)
    refuse("is not aligned to " + std::to_string(pointer.element_bytes) + " bytes");

  return {address_in<std::byte>(address), static_cast<int64_t>(count) * pointer.element_bytes};
}

void Instance::run(int64_t number, const Word* words) {
  const Function& function = description_.functions[number];
  std::vector<Span> spans;
  spans.reserve(function.pointers.size());
  for (const Pointer& pointer : function.pointers) spans.push_back(check(function, pointer, words));
  for (size_t k = 0; k < spans.size(); ++k) {
    if (function.pointers[k].is_cleared != 0)
      std::fill_n(spans[k].start, spans[k].bytes, std::byte{});
  }
  for (const Step& step : function.steps) launch(function, step, spans, words);
}

void Instance::launch(const Function& function, const Step& step, std::span<const Span> spans,
                      const Word* words) {
  bool overlap = false;
  for (const Step::Array& a : step.arrays) {
    for (const Step::Array& b : step.arrays)
      overlap |= &a != &b && a.is_written != 0 && spans[a.pointer].overlaps(spans[b.pointer]);
  }
  const int64_t number = overlap ? step.careful_kernel : step.kernel;
  if (number == kNone)
    throw Failure(Status::bad_argument, function.name + ": its arrays must not overlap.");
  Exported& exported = description_.kernels[number];
  const Kernel& kernel = loaded(exported);

  std::vector<Word> frame(kernel.slots);
  for (const auto& [word, offset, bytes, slot] : step.arguments) {
    const void* const value = offset == kNone ? static_cast<const void*>(&words[word])
                                              : address_in<std::byte>(words[word]) + offset;
    std::memcpy(&frame[slot], value, bytes);
  }
  std::vector<HostArray> arrays;
  for (const Step::Array& array : step.arrays) {
    write_array(function.pointers[array.pointer], words, &frame[array.slot]);
    const Span& span = spans[array.pointer];
    arrays.push_back({static_cast<int>(array.slot), span.start, span.start + span.bytes});
  }
  std::vector<Binding> fields;
  fields.reserve(exported.fields.size());
  for (const auto& [storage, slot, offset] : exported.fields)
    fields.push_back({memories_[storage], static_cast<int>(slot), static_cast<size_t>(offset)});

  Context context(description_.stops_at_faults != 0);
  const Launch launch{kernel, frame, fields, arrays, !step.results.empty(), Word(number) + 1};
  const auto start = [&] { opened_.device->launch(launch, context); };
  kernel.needs_large_stack ? with_large_stack(std::cref(start)) : start();
  deliver(context, launch.tag);
  for (const auto& [word, offset, bytes, slot] : step.results)
    std::memcpy(address_in<std::byte>(words[word]) + offset, &frame[slot], bytes);
}

void Instance::sync() {
  Context context(false);
  opened_.device->sync(context);
  deliver(context, 0);
}

void Instance::clear(int64_t storage) {
  if (const auto& [bytes, heap] = description_.storages[storage]; heap.empty()) {
    memories_[storage] = opened_.device->allocate(bytes);
  } else {
    static_cast<Heap&>(*memories_[storage]).clear();
  }
}

void Instance::deliver(const Context& context, Word tag) const {
  if (context.out_of_memory()) throw std::bad_alloc();
  std::string text;
  for (const Report& report : context.prints()) text += message_of(description_, report, tag);
  if (!text.empty() && options_.print != nullptr) {
    options_.print(options_.user, text.c_str(), text.size());
  } else if (!text.empty()) {
    std::fwrite(text.data(), 1, text.size(), stdout);
  }
  if (const auto& fault = context.first_fault())
    throw Failure(Status::kernel_fault, message_of(description_, *fault, tag));
}

}  // namespace taichi::runtime::embed
