// A window on the screen, and its keys and mouse. It knows nothing of what is drawn in it.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

struct GLFWwindow;

namespace taichi::ui {

struct Event {
  enum class Type : uint8_t { motion, press, release };

  Type type;
  std::string key;
  std::array<double, 2> cursor;   // From 0 to 1, from the lower left corner.
  std::array<double, 2> wheel{};  // In notches.
};

// GLFW allows one call at a time, in all windows together. Python's lock sees to that.
class Window {
 public:
  // Throws `std::runtime_error`, with the reason, if there is no display.
  Window(const std::string& title, int width, int height, bool fullscreen);
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;

  // It has no graphics context, so it can take a Vulkan surface or plain pixels.
  GLFWwindow* handle() const { return handle_.get(); }
  // In pixels. A window manager may have chosen another size than the one asked for.
  std::array<int, 2> size() const;
  void set_title(const std::string& title);
  // Lets the user change its size, and puts its upper left corner there on the screen.
  void set_free(int x, int y) const;
  // Takes a VkInstance and gives a VkSurfaceKHR, or zero if there can be none.
  uintptr_t create_surface(uintptr_t instance) const;
  // What has happened since the last call.
  std::vector<Event> take_events();
  // What was typed with the events that were last taken.
  const std::u32string& typed() const { return taken_text_; }

 private:
  static Window& of(GLFWwindow* handle);
  void listen();
  void move_cursor(double x, double y);
  void record(int action, std::string key);

  std::array<double, 2> cursor_{};
  std::vector<Event> events_;
  std::u32string text_;
  std::u32string taken_text_;
  std::unique_ptr<GLFWwindow, void (*)(GLFWwindow*)> handle_;
};

}  // namespace taichi::ui
