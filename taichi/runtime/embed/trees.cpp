#include "taichi/runtime/embed/trees.h"

#include <numeric>
#include <system_error>

#include "taichi/runtime/embed/status.h"
#include "taichi/runtime/embed/zip.h"

namespace taichi::runtime::embed {
namespace {

constexpr const char* kHeader = "tree.json";

// The active cells of a sparse node. A field below no such node has one, with no indices.
struct Cells {
  Bytes indices;
  Word rows = 1;
};

void run(Instance& instance, int64_t function, const Cells& cells, const char* values = nullptr) {
  const std::array words = {Word{0}, word_of(cells.indices.data()), cells.rows, word_of(values)};
  instance.run(function, words.data());
}

std::string name_of(const Tree::Gate& gate) { return std::to_string(gate.node) + ".cells"; }
std::string name_of(const Tree::Store& store) { return std::to_string(store.node) + ".values"; }

// The last is for fields with no gate.
const Cells& cells_of(const Tree::Store& store, const std::vector<Cells>& cells) {
  return store.gate == kNone ? cells.back() : cells[store.gate];
}

std::string without_spaces(std::span<const char> json) {
  std::string text(json.begin(), json.end());
  std::erase_if(text, [](char letter) { return std::string_view(" \t\r\n").find(letter) < 4; });
  return text;
}

struct Contents {
  std::vector<Cells> cells;
  std::vector<Bytes> values;
};

Contents read_tree(const Description& description, const Tree& tree, const std::string& path) {
  std::map<std::string, Bytes> members = read_zip(path);
  const auto take = [&](const std::string& name) {
    if (!members.contains(name)) throw std::invalid_argument("it lacks the member " + name);
    return std::move(members[name]);
  };
  if (without_spaces(take(kHeader)) != without_spaces(tree.header))
    throw std::invalid_argument("it holds a tree of another layout, or has another version");

  Contents contents;
  for (const Tree::Gate& gate : tree.gates) {
    const std::vector<int64_t>& shape = description.spaces[gate.space].shape;
    Bytes indices = take(name_of(gate));
    const size_t row_bytes = sizeof(int32_t) * shape.size();
    if (indices.size() % row_bytes != 0) throw std::invalid_argument("a cell is cut short");
    for (size_t k = 0; k < indices.size() / sizeof(int32_t); ++k) {
      const auto index = read_as<int32_t>(&indices[k * sizeof(int32_t)]);
      if (index < 0 || index >= shape[k % shape.size()])
        throw std::invalid_argument("a cell lies outside the tree");
    }
    const Word rows = indices.size() / row_bytes;
    contents.cells.push_back({std::move(indices), rows});
  }
  contents.cells.emplace_back();
  for (const Tree::Store& store : tree.stores) {
    const Bytes& values = contents.values.emplace_back(take(name_of(store)));
    if (values.size() != cells_of(store, contents.cells).rows * store.cell_bytes)
      throw std::invalid_argument("its values do not match its cells");
  }
  return contents;
}

Contents gather(Instance& instance, const Tree& tree) {
  Contents contents;
  for (const Tree::Gate& gate : tree.gates) {
    const Space& space = instance.description().spaces[gate.space];
    const int64_t count = count_cells(instance, space);
    Bytes indices(count * space.shape.size() * sizeof(int32_t));
    list_cells(instance, space, reinterpret_cast<int32_t*>(indices.data()), count);
    contents.cells.push_back({std::move(indices), Word(count)});
  }
  contents.cells.emplace_back();
  for (const Tree::Store& store : tree.stores) {
    const Cells& where = cells_of(store, contents.cells);
    run(instance, store.gather, where,
        contents.values.emplace_back(where.rows * store.cell_bytes).data());
  }
  return contents;
}

void replace(Instance& instance, const Tree& tree, const Contents& contents) {
  for (const int64_t storage : tree.storages) instance.clear(storage);
  for (size_t k = 0; k < tree.gates.size(); ++k)
    run(instance, tree.gates[k].activate, contents.cells[k]);
  for (size_t k = 0; k < tree.stores.size(); ++k) {
    const Tree::Store& store = tree.stores[k];
    run(instance, store.scatter, cells_of(store, contents.cells), contents.values[k].data());
  }
  instance.sync();
}

}  // namespace

int64_t count_cells(Instance& instance, const Space& space) {
  int64_t count = 0;
  instance.run(space.count, std::array{Word{0}, word_of(&count)}.data());
  return count;
}

void list_cells(Instance& instance, const Space& space, int32_t* cells, int64_t count) {
  const size_t width = space.shape.size();
  std::vector<int32_t> found(count * width);
  instance.run(space.list, std::array{Word{0}, word_of(found.data()), Word(count)}.data());
  const auto row = [&](size_t k) { return std::span(found).subspan(k * width, width); };
  std::vector<uint32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::ranges::lexicographical_compare, row);
  for (const uint32_t k : order) cells = std::ranges::copy(row(k), cells).out;
}

void save_tree(Instance& instance, const Tree& tree, const std::string& path) try {
  ZipWriter file(path);
  file.add(kHeader, tree.header);
  const Contents contents = gather(instance, tree);
  for (size_t k = 0; k < tree.gates.size(); ++k)
    file.add(name_of(tree.gates[k]), contents.cells[k].indices);
  for (size_t k = 0; k < tree.stores.size(); ++k)
    file.add(name_of(tree.stores[k]), contents.values[k]);
  file.finish();
} catch (const std::system_error& error) {
  throw Failure(Status::file_error,
                "'" + path + "' cannot be saved: " + error.code().message() + ".");
}

void load_tree(Instance& instance, const Tree& tree, const std::string& path) {
  const auto refuse = [&](const std::string& why) {
    throw Failure(Status::file_error,
                  "'" + path + "' cannot be loaded: " + why + ". The tree has not been changed.");
  };
  Contents contents;
  try {
    contents = read_tree(instance.description(), tree, path);
  } catch (const std::system_error& error) {
    refuse(error.code().message());
  } catch (const std::invalid_argument& error) {
    refuse(error.what());
  }
  const bool may_run_out = !tree.gates.empty();
  const Contents old = may_run_out ? gather(instance, tree) : Contents{};
  try {
    replace(instance, tree, contents);
  } catch (...) {
    if (may_run_out) replace(instance, tree, old);
    throw;
  }
}

}  // namespace taichi::runtime::embed
