// Lists, saves and loads the cells of trees. Only exported kernels know where a cell lies.
// docs/sparse.md has the format of the files.
#pragma once

#include "taichi/runtime/embed/instance.h"

namespace taichi::runtime::embed {

int64_t count_cells(Instance& instance, const Space& space);

// Fills a row for each of the `count` active cells, in rising order.
void list_cells(Instance& instance, const Space& space, int32_t* cells, int64_t count);

void save_tree(Instance& instance, const Tree& tree, const std::string& path);
void load_tree(Instance& instance, const Tree& tree, const std::string& path);

}  // namespace taichi::runtime::embed
