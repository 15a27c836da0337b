// GLFW cannot show pixels without OpenGL, so they go straight to the X server.
#include "taichi/ui/window/show_pixels.h"

#include <stdexcept>

#define GLFW_EXPOSE_NATIVE_X11
#include <GLFW/glfw3.h>
#include <GLFW/glfw3native.h>

namespace taichi::ui {

void show_pixels(const Window& window, const uint32_t* rows, int width, int height) {
  Display* display = glfwGetX11Display();
  const int screen = DefaultScreen(display);
  XImage image{.width = width,
               .height = height,
               .format = ZPixmap,
               .data = const_cast<char*>(reinterpret_cast<const char*>(rows)),
               .byte_order = LSBFirst,
               .bitmap_unit = 32,
               .bitmap_pad = 32,
               .depth = 24,
               .bits_per_pixel = 32};
  if (DefaultDepth(display, screen) != image.depth || !XInitImage(&image)) {
    throw std::runtime_error("A window needs a display with 24 bits of colour, and this one has " +
                             std::to_string(DefaultDepth(display, screen)) + ".");
  }
  XPutImage(display, glfwGetX11Window(window.handle()), DefaultGC(display, screen), &image, 0, 0, 0,
            0, width, height);
  XFlush(display);
}

}  // namespace taichi::ui
