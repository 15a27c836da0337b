// The names that programs know GLFW's keys and buttons by, which are those of X11.
#pragma once

#include <string>

namespace taichi::ui {

// A key that prints is named by what it prints without Shift, in the user's layout.
std::string key_name(int key, int scancode);

std::string button_name(int button);

}  // namespace taichi::ui
