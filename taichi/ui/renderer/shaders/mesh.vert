// Triangles, or their edges, once for each transform.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "vertices.glsl"

layout(location = 0) out vec4 color;
layout(location = 1) out vec3 position;
layout(location = 2) out vec3 normal;

void main() {
  // Three edges are six ends: 0 1, 1 2, 2 0.
  int first = 3 * (gl_VertexIndex / (draw.is_wireframe != 0 ? 6 : 3));
  int corner = (draw.is_wireframe != 0 ? (gl_VertexIndex % 6 + 1) / 2 : gl_VertexIndex) % 3;
  ivec3 corners = ivec3(vertex_at(first), vertex_at(first + 1), vertex_at(first + 2));
  gl_Position = kNowhere;
  if (any(lessThan(corners, ivec3(0)))) return;

  mat4 placing = draw.stage.view;
  if (GIVEN(transforms)) {
    mat4 rows;
    for (int k = 0; k < 4; ++k) rows[k] = quadruple(draw.transforms, 4 * gl_InstanceIndex + k);
    placing *= transpose(rows);
  }
  int vertex = corners[corner];
  vec4 seen = placing * position_of(vertex);
  gl_Position = draw.stage.projection * seen;
  color = color_of(vertex);
  position = seen.xyz / seen.w;
  normal = GIVEN(normals) ? transpose(inverse(mat3(placing))) * triple(draw.normals, vertex) : vec3(0, 0, 1);
}
