// A picture in memory, and the shapes that `ti.GUI` draws on it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace taichi::ui {

// Red, green, blue and alpha, in one register.
using Color = float __attribute__((vector_size(16)));

// From 0xRRGGBB.
Color unpack_color(uint32_t hex);

// In pixels, from the lower left corner.
struct Point {
  double x, y;
};

// Someone else's numbers, by column, row and channel. The strides count bytes.
template <class Number>
struct ImageView {
  const std::byte* data;
  int width, height, channels;
  ptrdiff_t column_stride, row_stride, channel_stride;
};

// Pixels lie as in a field: column by column, each from the bottom up. Shapes are clipped, and one
// with a coordinate that is not finite is left out. Edges fade as Taichi's do, so that a program's
// pictures stay the same.
class Canvas {
 public:
  Canvas(int width, int height);

  int width() const { return width_; }
  int height() const { return height_; }
  std::span<Color> pixels() {
    if (pending_clear_) clear_now();
    return pixels_;
  }

  void clear(Color color) { pending_clear_ = color; }
  // Grey, RG, RGB or RGBA of the canvas's size. Alpha is ignored.
  template <class Number>
  void set_image(const ImageView<Number>& image);

  // Starts to load the pixels around a point. Small, scattered shapes wait mostly for memory.
  void prefetch(Point point) const;
  void circle(Point centre, float radius, Color color);
  void line(Point from, Point to, float radius, Color color);
  void triangle(Point a, Point b, Point c, Color color);
  // Paints through a mask of opacities, such as a line of text.
  void stencil(Point lower_left, const ImageView<uint8_t>& mask, Color color);

  // Writes 0xRRGGBB in rows from the top, as screens take them, stretched to the given size.
  void pack(uint32_t* rows, int width, int height);

 private:
  void clear_now();
  Color* column(int x) { return pixels().data() + static_cast<size_t>(x) * height_; }

  int width_, height_;
  std::vector<Color> pixels_;
  // Most frames start with an image, which makes the clearing needless.
  std::optional<Color> pending_clear_;
};

}  // namespace taichi::ui
