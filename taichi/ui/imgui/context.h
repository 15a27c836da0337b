// Dear ImGui for one window: the user's input goes in, and triangles come out.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

struct ImGuiContext;

namespace taichi::ui {

struct WidgetInput {
  std::array<float, 2> size;    // In pixels.
  std::array<float, 2> cursor;  // From 0 to 1, from the lower left corner.
  std::array<float, 2> wheel;
  std::set<std::string> held;  // Keys and buttons.
  std::string typed;
  float seconds;  // Since the last frame.
};

// As shaders/picture.vert takes them.
struct WidgetTriangles {
  struct Batch {
    int first;
    int count;
    std::array<float, 4> box;  // Left, top, right and bottom, in pixels.
  };

  std::vector<float> positions;
  std::vector<float> places;  // In the font's image: the row, and then the column.
  std::vector<float> colors;
  std::vector<Batch> batches;
};

class WidgetContext {
 public:
  struct Font {
    const uint32_t* pixels;
    int rows;
    int columns;
  };

  WidgetContext();

  // ImGui's functions act on the context that was last selected.
  void select() const;
  Font font() const;
  void begin_frame(const WidgetInput& input) const;
  WidgetTriangles end_frame() const;

 private:
  std::unique_ptr<ImGuiContext, void (*)(ImGuiContext*)> context_;
};

}  // namespace taichi::ui
