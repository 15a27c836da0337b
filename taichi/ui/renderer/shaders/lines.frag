// Lines take no light.
#version 460

layout(location = 0) in vec4 color;
layout(location = 0) out vec4 pixel;

void main() { pixel = color; }
