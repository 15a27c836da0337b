// How a vertex shader finds its vertices.
#include "draw.glsl"

const vec4 kNowhere = vec4(2, 2, 2, 1);
const vec2 kSquare[6] = {{-1, -1}, {1, -1}, {1, 1}, {-1, -1}, {1, 1}, {-1, 1}};

vec3 triple(Floats numbers, int vertex) {
  return vec3(numbers.at[3 * vertex], numbers.at[3 * vertex + 1], numbers.at[3 * vertex + 2]);
}

vec4 quadruple(Floats numbers, int row) {
  int k = 4 * row;
  return vec4(numbers.at[k], numbers.at[k + 1], numbers.at[k + 2], numbers.at[k + 3]);
}

// Negative if the index names no vertex, or one that is nowhere. Its whole shape is then left out.
int vertex_at(int corner) {
  int vertex = draw.vertex_offset + (GIVEN(indices) ? draw.indices.at[corner] : corner);
  if (vertex < 0 || vertex >= draw.vertex_count) return -1;
  uvec3 exponents = floatBitsToUint(triple(draw.positions, vertex)) & 0x7f800000u;
  return any(equal(exponents, uvec3(0x7f800000u))) ? -1 : vertex;
}

vec4 position_of(int vertex) { return vec4(triple(draw.positions, vertex), 1); }

vec4 color_of(int vertex) { return GIVEN(colors) ? quadruple(draw.colors, vertex) : draw.color; }
