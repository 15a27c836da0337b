// A vertex that corners.comp has listed, once for each transform.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "vertices.glsl"

layout(location = 0) out vec4 color;
layout(location = 1) out vec3 position;
layout(location = 2) out vec3 normal;

void main() {
  vec4 placed = position_of(gl_VertexIndex);
  normal = GIVEN(normals) ? triple(draw.normals, gl_VertexIndex) : vec3(0, 0, 1);
  if (GIVEN(transforms)) {
    mat4 rows;
    for (int k = 0; k < 4; ++k) rows[k] = quadruple(draw.transforms, 4 * gl_InstanceIndex + k);
    placed *= rows;
    normal = inverse(mat3(rows)) * normal;
  }
  mat4 view = stage.view;
  vec4 seen = view * placed;
  gl_Position = stage.projection * seen;
  color = color_of(gl_VertexIndex);
  position = seen.xyz / seen.w;
  normal = mat3(view) * normal;
}
