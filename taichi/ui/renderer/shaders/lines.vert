// A segment is a rectangle on the screen, as wide near the camera as far from it.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "vertices.glsl"

layout(location = 0) out vec4 color;

// How far a clipped position lies beyond the near plane.
float clearance(vec4 clipped) { return clipped.w - clipped.z; }

void main() {
  int first = 2 * (gl_VertexIndex / 6);
  ivec2 vertices = ivec2(vertex_at(first), vertex_at(first + 1));
  gl_Position = kNowhere;
  if (any(lessThan(vertices, ivec2(0)))) return;

  mat4 camera = stage.projection * stage.view;
  vec4 a = camera * position_of(vertices.x);
  vec4 b = camera * position_of(vertices.y);
  // An end behind the camera has no place on the screen, so the segment is cut first.
  if (clearance(a) < 0 && clearance(b) < 0) return;
  float cut = clearance(a) / (clearance(a) - clearance(b));
  vec2 shares = vec2(clearance(a) < 0 ? cut : 0, clearance(b) < 0 ? cut : 1);
  vec4 ends[2] = {mix(a, b, shares.x), mix(a, b, shares.y)};

  vec2 along = (ends[1].xy / ends[1].w - ends[0].xy / ends[0].w) * stage.resolution;
  if (along == vec2(0)) return;
  vec2 across = normalize(vec2(-along.y, along.x)) * draw.size * stage.pixels_per_width;
  vec2 corner = kSquare[gl_VertexIndex % 6];
  int end = corner.x > 0 ? 1 : 0;
  gl_Position = ends[end];
  gl_Position.xy += corner.y * across / stage.resolution * gl_Position.w;
  color = mix(color_of(vertices.x), color_of(vertices.y), shares[end]);
}
