// Triangles that show parts of an image: `set_image`, and the widgets with their letters.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "vertices.glsl"

layout(location = 0) out vec4 color;
layout(location = 1) out vec2 place;

void main() {
  int vertex = draw.vertex_offset + gl_VertexIndex;
  gl_Position = stage.projection * position_of(vertex);
  color = color_of(vertex);
  place = triple(draw.normals, vertex).xy;
}
