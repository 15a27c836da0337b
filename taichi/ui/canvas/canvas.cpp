// The canvas's pixels, and their ways in and out.
#include "taichi/ui/canvas/canvas.h"

#include <emmintrin.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <utility>

namespace taichi::ui {
namespace {

// Packing turns columns into rows. This many columns fill a cache line of each row.
constexpr int kStripWidth = 16;

template <class Number>
float intensity(const std::byte* address) {
  Number number;
  std::memcpy(&number, address, sizeof number);
  if constexpr (std::is_integral_v<Number>) {
    return static_cast<float>(number) *
           (1 / static_cast<float>(std::numeric_limits<Number>::max()));
  }
  return static_cast<float>(number);
}

template <int channels, class Number>
void copy_image(ImageView<Number> image, Color* out) {
  for (int x = 0; x < image.width; ++x) {
    const std::byte* in = image.data + x * image.column_stride;
    for (int y = 0; y < image.height; ++y, in += image.row_stride) {
      const auto channel = [&](int k) {
        return k < channels ? intensity<Number>(in + k * image.channel_stride) : 0;
      };
      *out++ = channels == 1 ? Color{channel(0), channel(0), channel(0), 1}
                             : Color{channel(0), channel(1), channel(2), 1};
    }
  }
}

// Rounds down, as image files do, but not for a mere rounding error. NaN becomes black.
uint32_t pack_color(Color color) {
  const Color levels = Color{color[2], color[1], color[0], color[3]} * Color{255, 255, 255, 0};
  const __m128i words = _mm_cvttps_epi32(_mm_min_ps(_mm_set1_ps(255), levels + 1e-4F));
  const __m128i halves = _mm_packs_epi32(words, words);
  return _mm_cvtsi128_si32(_mm_packus_epi16(halves, halves));
}

}  // namespace

Color unpack_color(uint32_t hex) {
  const auto level = [hex](int shift) { return static_cast<float>(hex >> shift & 0xFF); };
  return Color{level(16), level(8), level(0), 255} / 255;
}

Canvas::Canvas(int width, int height)
    : width_(width), height_(height), pixels_(static_cast<size_t>(width) * height) {}

void Canvas::clear_now() {
  if (const auto color = std::exchange(pending_clear_, {})) std::ranges::fill(pixels_, *color);
}

template <class Number>
void Canvas::set_image(const ImageView<Number>& image) {
  if (image.width != width_ || image.height != height_ || image.channels < 1) {
    throw std::invalid_argument("The image does not fit the canvas.");
  }
  pending_clear_.reset();
  switch (image.channels) {
    case 1: return copy_image<1>(image, pixels_.data());
    case 2: return copy_image<2>(image, pixels_.data());
    default: return copy_image<3>(image, pixels_.data());
  }
}

template void Canvas::set_image(const ImageView<uint8_t>&);
template void Canvas::set_image(const ImageView<float>&);
template void Canvas::set_image(const ImageView<double>&);

void Canvas::pack(uint32_t* rows, int width, int height) {
  std::vector<int> source_rows(height);
  for (int y = 0; y < height; ++y) source_rows[y] = height_ - 1 - int64_t{y} * height_ / height;
  std::vector<uint32_t> strip(static_cast<size_t>(height) * kStripWidth);
  for (int left = 0; left < width; left += kStripWidth) {
    const int count = std::min(kStripWidth, width - left);
    for (int k = 0; k < count; ++k) {
      const Color* source = column(int64_t{left + k} * width_ / width);
      for (int y = height - 1; y >= 0; --y) {
        strip[y * kStripWidth + k] = pack_color(source[source_rows[y]]);
      }
    }
    for (int y = 0; y < height; ++y) {
      std::copy_n(&strip[y * kStripWidth], count, rows + static_cast<size_t>(y) * width + left);
    }
  }
}

}  // namespace taichi::ui
