// The light and the depth of the ball behind a pixel of its square.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "draw.glsl"

layout(location = 0) flat in vec4 color;
layout(location = 1) flat in vec4 ball;
layout(location = 2) in vec2 corner;
layout(location = 0) out vec4 pixel;

void main() {
  float rest = 1 - dot(corner, corner);
  if (rest <= 0) discard;
  vec3 normal = vec3(corner, sqrt(rest));
  vec3 position = ball.xyz + ball.w * normal;
  pixel = lit(color, position, normal);
  vec4 clipped = stage.projection * vec4(position, 1);
  gl_FragDepth = clamp(clipped.z / clipped.w, 0, 1);
}
