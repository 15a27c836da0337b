// What the system says of its memory, in bytes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace taichi::runtime {

int64_t total_memory();  // With swap.

// What this process may still touch, within its container's limit.
int64_t available_memory();

// What it may still map. Huge unless `ulimit -v` is set.
int64_t free_address_space();

// Zeroes private memory by giving its pages back.
void release_pages(std::byte* start, size_t bytes);

}  // namespace taichi::runtime
