#include "taichi/ui/window/window.h"

#define GLFW_INCLUDE_VULKAN
#define GLFW_EXPOSE_NATIVE_X11
#include <GLFW/glfw3.h>
#include <GLFW/glfw3native.h>

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <utility>

#include "taichi/ui/window/key_names.h"

namespace taichi::ui {
namespace {

[[noreturn]] void throw_latest_error() {
  const char* reason = nullptr;
  glfwGetError(&reason);
  throw std::runtime_error(reason ? reason : "GLFW gave no reason");
}

GLFWwindow* open(const std::string& title, int width, int height, bool fullscreen) {
  // Later calls do nothing. GLFW stays up until the process ends.
  if (!glfwInit()) throw_latest_error();
  glfwDefaultWindowHints();
  glfwWindowHint(GLFW_CLIENT_API, GLFW_NO_API);
  glfwWindowHint(GLFW_RESIZABLE, GLFW_FALSE);
  GLFWmonitor* monitor = fullscreen ? glfwGetPrimaryMonitor() : nullptr;
  // Any other size would change the mode of the monitor.
  if (const GLFWvidmode* mode = monitor ? glfwGetVideoMode(monitor) : nullptr) {
    width = mode->width;
    height = mode->height;
  }
  GLFWwindow* handle = glfwCreateWindow(width, height, title.c_str(), monitor, nullptr);
  if (!handle) throw_latest_error();
  return handle;
}

}  // namespace

Window::Window(const std::string& title, int width, int height, bool fullscreen)
    : handle_(open(title, width, height, fullscreen), glfwDestroyWindow) {
  glfwSetWindowUserPointer(handle(), this);
  listen();
}

Window& Window::of(GLFWwindow* handle) {
  return *static_cast<Window*>(glfwGetWindowUserPointer(handle));
}

void Window::listen() {
  glfwSetKeyCallback(handle(), [](GLFWwindow* handle, int key, int scancode, int action, int) {
    of(handle).record(action, key_name(key, scancode));
  });
  glfwSetMouseButtonCallback(handle(), [](GLFWwindow* handle, int button, int action, int) {
    of(handle).record(action, button_name(button));
  });
  glfwSetCharCallback(handle(), [](GLFWwindow* handle, unsigned letter) {
    of(handle).text_ += static_cast<char32_t>(letter);
  });
  glfwSetWindowCloseCallback(handle(),
                             [](GLFWwindow* handle) { of(handle).record(GLFW_PRESS, "WMClose"); });
  glfwSetCursorPosCallback(
      handle(), [](GLFWwindow* handle, double x, double y) { of(handle).move_cursor(x, y); });
  glfwSetScrollCallback(handle(), [](GLFWwindow* handle, double x, double y) {
    of(handle).events_.push_back({Event::Type::motion, "Wheel", of(handle).cursor_, {x, y}});
  });
}

void Window::move_cursor(double x, double y) {
  const auto [width, height] = size();
  // A drag may leave the window. Programs index fields with the cursor, so it stays inside.
  cursor_ = {std::clamp(x, 0.0, width - 1.0) / width,
             std::clamp(height - 1 - y, 0.0, height - 1.0) / height};
  events_.push_back({Event::Type::motion, "Motion", cursor_});
}

// A key that is held repeats its press.
void Window::record(int action, std::string key) {
  const auto type = action == GLFW_RELEASE ? Event::Type::release : Event::Type::press;
  events_.push_back({type, std::move(key), cursor_});
}

std::array<int, 2> Window::size() const {
  int width = 0;
  int height = 0;
  glfwGetFramebufferSize(handle(), &width, &height);
  return {std::max(width, 1), std::max(height, 1)};
}

void Window::set_title(const std::string& title) { glfwSetWindowTitle(handle(), title.c_str()); }

void Window::set_free(int x, int y) const {
  glfwSetWindowAttrib(handle(), GLFW_RESIZABLE, GLFW_TRUE);
  glfwSetWindowPos(handle(), x, y);
}

uintptr_t Window::create_surface(uintptr_t instance) const {
  VkSurfaceKHR surface = nullptr;
  glfwCreateWindowSurface(std::bit_cast<VkInstance>(instance), handle(), nullptr, &surface);
  return std::bit_cast<uintptr_t>(surface);
}

std::vector<Event> Window::take_events() {
  // A Vulkan driver shares the connection, and a poll stops short at the replies that it leaves.
  XSync(glfwGetX11Display(), False);
  glfwPollEvents();
  taken_text_ = std::exchange(text_, {});
  return std::exchange(events_, {});
}

}  // namespace taichi::ui
