// A ball is a square that faces the camera.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "vertices.glsl"

layout(location = 0) flat out vec4 color;
layout(location = 1) flat out vec4 ball;  // Its centre, and its radius.
layout(location = 2) out vec2 corner;

void main() {
  int vertex = vertex_at(gl_VertexIndex / 6);
  gl_Position = kNowhere;
  if (vertex < 0) return;

  vec4 centre = stage.view * position_of(vertex);
  color = color_of(vertex);
  ball = vec4(centre.xyz, GIVEN(radii) ? draw.radii.at[vertex] : draw.size);
  corner = kSquare[gl_VertexIndex % 6];

  mat4 projection = stage.projection;
  float aspect = stage.resolution.x / stage.resolution.y;
  float height = ball.w * abs(projection[1][1]);
  // Taichi's balls grow with the width of the window, and programs have chosen radii to suit.
  if (projection[3][3] == 0) height *= aspect / length(centre.xyz);
  gl_Position = projection * centre;
  gl_Position.xy += corner * vec2(height / aspect, height) * gl_Position.w;
}
