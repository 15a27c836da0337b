// Lists the corners of a mesh's triangles, or the ends of their edges, in an index buffer. With one,
// the device can share a vertex between triangles. A broken triangle becomes a point.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "vertices.glsl"

layout(local_size_x = 128) in;

void main() {
  int each = draw.is_wireframe != 0 ? 6 : 3;
  int stride = int(gl_NumWorkGroups.x * gl_WorkGroupSize.x);
  for (int k = int(gl_GlobalInvocationID.x); k < draw.corner_count / each; k += stride) {
    ivec3 corners = ivec3(vertex_at(3 * k), vertex_at(3 * k + 1), vertex_at(3 * k + 2));
    if (any(lessThan(corners, ivec3(0)))) corners = ivec3(0);
    // Three edges are six ends: 0 1, 1 2, 2 0.
    for (int n = 0; n < each; ++n) draw.corners.at[each * k + n] = corners[each == 6 ? (n + 1) / 2 % 3 : n];
  }
}
