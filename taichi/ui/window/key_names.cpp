#include "taichi/ui/window/key_names.h"

#include <GLFW/glfw3.h>

namespace taichi::ui {

std::string key_name(int key, int scancode) {
  switch (key) {
    case GLFW_KEY_SPACE: return " ";
    case GLFW_KEY_ESCAPE: return "Escape";
    case GLFW_KEY_ENTER: return "Return";
    case GLFW_KEY_KP_ENTER: return "KP_Enter";
    case GLFW_KEY_TAB: return "Tab";
    case GLFW_KEY_BACKSPACE: return "BackSpace";
    case GLFW_KEY_INSERT: return "Insert";
    case GLFW_KEY_DELETE: return "Delete";
    case GLFW_KEY_RIGHT: return "Right";
    case GLFW_KEY_LEFT: return "Left";
    case GLFW_KEY_DOWN: return "Down";
    case GLFW_KEY_UP: return "Up";
    case GLFW_KEY_PAGE_UP: return "Prior";
    case GLFW_KEY_PAGE_DOWN: return "Next";
    case GLFW_KEY_HOME: return "Home";
    case GLFW_KEY_END: return "End";
    case GLFW_KEY_CAPS_LOCK: return "Caps_Lock";
    case GLFW_KEY_SCROLL_LOCK: return "Scroll_Lock";
    case GLFW_KEY_NUM_LOCK: return "Num_Lock";
    case GLFW_KEY_PRINT_SCREEN: return "Print";
    case GLFW_KEY_PAUSE: return "Pause";
    case GLFW_KEY_MENU: return "Menu";
    case GLFW_KEY_LEFT_SHIFT: return "Shift_L";
    case GLFW_KEY_RIGHT_SHIFT: return "Shift_R";
    case GLFW_KEY_LEFT_CONTROL: return "Control_L";
    case GLFW_KEY_RIGHT_CONTROL: return "Control_R";
    case GLFW_KEY_LEFT_ALT: return "Alt_L";
    case GLFW_KEY_RIGHT_ALT: return "Alt_R";
    case GLFW_KEY_LEFT_SUPER: return "Super_L";
    case GLFW_KEY_RIGHT_SUPER: return "Super_R";
    default: break;
  }
  if (key >= GLFW_KEY_F1 && key <= GLFW_KEY_F25) return "F" + std::to_string(key - GLFW_KEY_F1 + 1);
  if (key >= GLFW_KEY_KP_0 && key <= GLFW_KEY_KP_9) return std::to_string(key - GLFW_KEY_KP_0);
  const char* printed = glfwGetKeyName(key, scancode);
  // Under another alphabet a letter key keeps its Latin name, so that "wasd" still steers.
  const bool is_ascii = printed && printed[0] > 0;
  if (!is_ascii && key >= GLFW_KEY_A && key <= GLFW_KEY_Z) {
    return {static_cast<char>('a' + key - GLFW_KEY_A)};
  }
  return printed ? printed : "Key" + std::to_string(scancode);
}

std::string button_name(int button) {
  switch (button) {
    case GLFW_MOUSE_BUTTON_LEFT: return "LMB";
    case GLFW_MOUSE_BUTTON_MIDDLE: return "MMB";
    case GLFW_MOUSE_BUTTON_RIGHT: return "RMB";
    // X11 counts from 1, and gives four numbers to the wheel.
    default: return "Button" + std::to_string(button + 5);
  }
}

}  // namespace taichi::ui
