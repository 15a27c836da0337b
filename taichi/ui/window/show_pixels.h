#pragma once

#include <cstdint>

#include "taichi/ui/window/window.h"

namespace taichi::ui {

// Puts rows of 0xRRGGBB, from the top, in a window. It needs no graphics driver.
void show_pixels(const Window& window, const uint32_t* rows, int width, int height);

}  // namespace taichi::ui
