// What every shader knows of a draw. python/taichi/ui/frame.py writes it.
//
// Shaders fetch their own vertices by address, as kernels do.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require

layout(buffer_reference, buffer_reference_align = 4) readonly buffer Floats { float at[]; };
layout(buffer_reference, buffer_reference_align = 4) readonly buffer Ints { int at[]; };
layout(buffer_reference, buffer_reference_align = 4) writeonly buffer Corners { int at[]; };

struct Light {
  vec4 position;  // As the camera sees it.
  vec4 color;
};

// The canvas is a stage too, with full ambient light and a camera that looks straight at it.
layout(binding = 0, row_major) uniform Stage {
  mat4 view;
  mat4 projection;
  vec4 ambient;
  vec2 resolution;
  float pixels_per_width;
  float light_count;
  Light lights[500];
} stage;

layout(push_constant) uniform Draw {
  Floats positions;  // Three numbers each.
  Floats normals;    // For a picture, the places in the image.
  Floats colors;     // Four numbers each.
  Floats radii;
  Ints indices;
  Floats transforms;
  Ints image;
  ivec2 image_shape;
  vec4 color;
  int vertex_offset;
  int vertex_count;
  float size;  // A radius or a width.
  int is_two_sided;
  int is_wireframe;
  int corner_count;
  Corners corners;  // The renderer adds this one.
} draw;

#define GIVEN(numbers) (uvec2(draw.numbers) != uvec2(0))

vec4 lit(vec4 color, vec3 position, vec3 normal) {
  vec3 light = stage.ambient.rgb;
  for (int k = 0; k < int(stage.light_count); ++k) {
    float facing = dot(normalize(stage.lights[k].position.xyz - position), normal);
    if (draw.is_two_sided != 0) facing = abs(facing);
    if (facing > 0) light += facing * stage.lights[k].color.rgb;
  }
  return vec4(color.rgb * light, color.a);
}
