// What an exported library knows of itself. python/taichi/aot/description.py writes it.
//
// Each C function puts its arguments into consecutive words, the context first, and hands them to
// `taichi_embedded_call`. The description says what to do with them.
#pragma once

#include "taichi/runtime/archive.h"

namespace taichi::runtime::embed {

// Libraries in one program share a runtime, which must be able to read each. Raise the first number
// when a record changes.
inline constexpr int64_t kFormat =
    (int64_t{1} << 32) + (sizeof(Task) << 16) + sizeof(Kernel) + sizeof(HeapPlan);

inline constexpr int64_t kNone = -1;

// Plain text, or the `printf` format of the next value of a report.
struct Piece {
  std::string text;
  int64_t element;
  int64_t addend;  // Kernels count indices from zero.
};
using Text = std::vector<Piece>;

struct Site {
  int64_t location;  // Both are numbers of texts.
  int64_t subject;
};

// A field, a dense tree, or the heap of a sparse one.
struct Storage {
  size_t bytes = 0;
  std::vector<HeapPlan> heap;  // One, or none.
};

// A kernel, compiled for devices that have these features.
struct Variant {
  std::vector<std::string> needs;
  Kernel kernel;
  std::vector<std::string> binaries;  // Of each task, on a GPU.
};

struct Exported {
  struct Field {
    int64_t storage;
    int64_t slot;
    int64_t byte_offset;
  };

  std::string name;
  std::vector<Variant> variants;  // The fastest first.
  std::vector<Field> fields;
  std::vector<Site> sites;
};

// The caller's memory: an array, a vector, a struct or a result.
struct Pointer {
  struct Axis {
    int64_t word;  // Or none, if it always has this length.
    int64_t length;
  };

  std::string name;
  int64_t word;
  int64_t element_bytes;
  std::vector<Axis> axes;
  int64_t count_word;  // If there is one, the caller says there how many elements it has.
  int64_t most_elements;
  int64_t is_cleared;  // Before the launch.
};

// One launch.
struct Step {
  struct Scalar {
    int64_t word;
    int64_t offset;  // From where the word points. None if the word is the value.
    int64_t bytes;
    int64_t slot;
  };
  struct Array {
    int64_t pointer;
    int64_t slot;
    int64_t is_written;
  };

  int64_t kernel;
  int64_t careful_kernel;  // For arrays that overlap.
  std::vector<Scalar> arguments;
  std::vector<Array> arrays;
  std::vector<Scalar> results;
};

// NOLINTNEXTLINE(performance-enum-size): Python writes each number as 64 bits
enum class Action : int64_t { launch, list, save, load, clear };

struct Function {
  std::string name;
  Action action;
  int64_t subject;  // The space that it lists, or its tree.
  std::vector<Pointer> pointers;
  std::vector<Step> steps;
};

// The cells of a field or of a sparse node. The numbers are those of functions.
struct Space {
  std::vector<int64_t> shape;
  int64_t count;  // (context, result)
  int64_t list;   // (context, cells, rows)
};

struct Tree {
  struct Gate {
    int64_t node;
    int64_t space;
    int64_t activate;  // (context, cells, rows)
  };
  struct Store {
    int64_t node;
    int64_t gate;  // Or none.
    int64_t cell_bytes;
    int64_t gather;  // (context, cells, rows, values)
    int64_t scatter;
  };

  std::string header;
  std::vector<int64_t> storages;
  std::vector<Gate> gates;
  std::vector<Store> stores;
};

struct Description {
  int64_t stops_at_faults;
  int64_t spare_heap_bytes;
  int64_t stack_bytes;
  std::vector<Text> texts;
  std::vector<std::string> faults;  // What to say of each, after the subject of its site.
  std::vector<Storage> storages;
  std::vector<Exported> kernels;
  std::vector<Function> functions;
  std::vector<Space> spaces;
  std::vector<Tree> trees;
};

void transfer(auto& archive, Piece& x) { archive(x.text, x.element, x.addend); }
void transfer(auto& archive, Storage& x) { archive(x.bytes, x.heap); }
void transfer(auto& archive, Variant& x) { archive(x.needs, x.kernel, x.binaries); }
void transfer(auto& archive, Exported& x) { archive(x.name, x.variants, x.fields, x.sites); }
void transfer(auto& archive, Pointer& x) {
  archive(x.name, x.word, x.element_bytes, x.axes, x.count_word, x.most_elements, x.is_cleared);
}
void transfer(auto& archive, Step& x) {
  archive(x.kernel, x.careful_kernel, x.arguments, x.arrays, x.results);
}
void transfer(auto& archive, Function& x) {
  archive(x.name, x.action, x.subject, x.pointers, x.steps);
}
void transfer(auto& archive, Space& x) { archive(x.shape, x.count, x.list); }
void transfer(auto& archive, Tree& x) { archive(x.header, x.storages, x.gates, x.stores); }
void transfer(auto& archive, Description& x) {
  archive(x.stops_at_faults, x.spare_heap_bytes, x.stack_bytes, x.texts, x.faults, x.storages,
          x.kernels, x.functions, x.spaces, x.trees);
}

}  // namespace taichi::runtime::embed
