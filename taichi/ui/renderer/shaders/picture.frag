// Interpolates between the four nearest pixels of the image.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "draw.glsl"

layout(location = 0) in vec4 color;
layout(location = 1) in vec2 place;
layout(location = 0) out vec4 pixel;

vec4 fetch(ivec2 cell) {
  cell = clamp(cell, ivec2(0), draw.image_shape - 1);
  return unpackUnorm4x8(uint(draw.image.at[cell.x * draw.image_shape.y + cell.y]));
}

void main() {
  vec2 exact = place * draw.image_shape - 0.5;
  if (all(lessThan(abs(exact - round(exact)), vec2(1.0 / 1024)))) {  // As is usual.
    pixel = color * fetch(ivec2(round(exact)));
    return;
  }
  ivec2 cell = ivec2(floor(exact));
  vec2 share = exact - cell;
  vec4 lower = mix(fetch(cell), fetch(cell + ivec2(1, 0)), share.x);
  vec4 upper = mix(fetch(cell + ivec2(0, 1)), fetch(cell + ivec2(1, 1)), share.x);
  pixel = color * mix(lower, upper, share.y);
}
