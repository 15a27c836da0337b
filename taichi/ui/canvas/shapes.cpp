// Each shape is drawn column by column, and visits only the rows that it may cover.
#include <algorithm>
#include <array>
#include <cmath>

#include "taichi/ui/canvas/canvas.h"

namespace taichi::ui {
namespace {

struct Range {
  int begin, end;
};

// The whole numbers in [low, high) that are also in [0, size). A NaN leaves none.
Range clip(double low, double high, int size) {
  if (!(low < high)) return {0, 0};
  const auto round_up = [size](double bound) {
    const double inside = std::min<double>(std::max(bound, 0.0), size);
    const int whole = static_cast<int>(inside);
    return whole + static_cast<int>(whole < inside);
  };
  return {round_up(low), round_up(high)};
}

// It has no branch, as the edges of small shapes would defeat the predictor.
void blend(Color& pixel, Color color, float opacity) {
  opacity = std::min(std::max(0.0F, opacity), 1.0F);
  pixel = pixel * (1 - opacity) + color * opacity;
}

// Moves a point so that the centres of pixels are at whole numbers.
Point from_centres(Point point) { return {point.x - 0.5, point.y - 0.5}; }

// Where the line through two points, of different x, crosses a column.
double height_at(double x, Point left, Point right) {
  return left.y + (x - left.x) / (right.x - left.x) * (right.y - left.y);
}

}  // namespace

void Canvas::prefetch(Point point) const {
  if (!(point.x >= 2 && point.x < width_ - 2 && point.y >= 2 && point.y < height_ - 2)) return;
  const Color* pixel =
      &pixels_[static_cast<size_t>(point.x - 1) * height_ + static_cast<int>(point.y)];
  for (int k = 0; k < 4; ++k, pixel += height_) {
    __builtin_prefetch(pixel - 1);
    __builtin_prefetch(pixel + 2);
  }
}

void Canvas::circle(Point centre, float radius, Color color) {
  const Range columns = clip(centre.x - radius, centre.x + radius, width_);
  const Range rows = clip(centre.y - radius, centre.y + radius, height_);
  for (int x = columns.begin; x < columns.end; ++x) {
    Color* pixels = column(x);
    const auto dx = static_cast<float>(x - centre.x);
    for (int y = rows.begin; y < rows.end; ++y) {
      const auto dy = static_cast<float>(y - centre.y);
      blend(pixels[y], color, radius - std::sqrt(dx * dx + dy * dy));
    }
  }
}

void Canvas::line(Point from, Point to, float radius, Color color) {
  const Point left = from_centres(from.x < to.x ? from : to);
  const Point right = from_centres(from.x < to.x ? to : from);
  const Point along{right.x - left.x, right.y - left.y};
  const double length_squared = along.x * along.x + along.y * along.y;
  if (!std::isfinite(length_squared)) return;
  const double inverse = length_squared > 1e-12 ? 1 / length_squared : 0;

  const Range columns = clip(left.x - radius, right.x + radius, width_);
  for (int x = columns.begin; x < columns.end; ++x) {
    // Only the part of the line within `radius` of this column can reach it.
    const double first = x - radius > left.x ? height_at(x - radius, left, right) : left.y;
    const double last = x + radius < right.x ? height_at(x + radius, left, right) : right.y;
    const Range rows =
        clip(std::min(first, last) - radius, std::max(first, last) + radius, height_);
    Color* pixels = column(x);
    for (int y = rows.begin; y < rows.end; ++y) {
      const Point offset{x - left.x, y - left.y};
      const double nearest =
          std::clamp((offset.x * along.x + offset.y * along.y) * inverse, 0.0, 1.0);
      const auto dx = static_cast<float>(offset.x - nearest * along.x);
      const auto dy = static_cast<float>(offset.y - nearest * along.y);
      blend(pixels[y], color, radius - std::sqrt(dx * dx + dy * dy));
    }
  }
}

void Canvas::triangle(Point a, Point b, Point c, Color color) {
  if (!std::isfinite(a.x + a.y + b.x + b.y + c.x + c.y)) return;
  // Neighbours compute their shared edge from the same end, so no pixel falls between them.
  std::array corners{from_centres(a), from_centres(b), from_centres(c)};
  std::ranges::sort(corners, {}, &Point::x);
  const auto [left, middle, right] = corners;
  const Range columns = clip(left.x, right.x, width_);
  for (int x = columns.begin; x < columns.end; ++x) {
    const double one = height_at(x, left, right);
    const double other = x < middle.x ? height_at(x, left, middle) : height_at(x, middle, right);
    const Range rows = clip(std::min(one, other), std::max(one, other), height_);
    std::fill(column(x) + rows.begin, column(x) + rows.end, color);
  }
}

void Canvas::stencil(Point lower_left, const ImageView<uint8_t>& mask, Color color) {
  const Point corner{std::floor(lower_left.x), std::floor(lower_left.y)};
  const Range columns = clip(corner.x, corner.x + mask.width, width_);
  const Range rows = clip(corner.y, corner.y + mask.height, height_);
  for (int x = columns.begin; x < columns.end; ++x) {
    Color* pixels = column(x);
    const std::byte* opacities = mask.data + static_cast<int>(x - corner.x) * mask.column_stride;
    for (int y = rows.begin; y < rows.end; ++y) {
      const std::byte opacity = opacities[static_cast<int>(y - corner.y) * mask.row_stride];
      blend(pixels[y], color, std::to_integer<int>(opacity) / 255.0F);
    }
  }
}

}  // namespace taichi::ui
