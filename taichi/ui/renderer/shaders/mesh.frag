// Diffuse light on a triangle.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "draw.glsl"

layout(location = 0) in vec4 color;
layout(location = 1) in vec3 position;
layout(location = 2) in vec3 normal;
layout(location = 0) out vec4 pixel;

void main() { pixel = lit(color, position, normalize(normal)); }
