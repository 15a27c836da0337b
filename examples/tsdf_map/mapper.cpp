// Fills the map of `ti example tsdf_map` from depth scans, and saves it. This is both C++ and C99.
#include <stdio.h>
#include <stdlib.h>

#include "tsdf.h"

enum { WIDTH = 160, HEIGHT = 120 };

static tsdf_status map(tsdf_context* context, int frames, const char* path) {
  static float depth[WIDTH * HEIGHT];
  tsdf_status status = TSDF_OK;
  int64_t voxels = 0;
  for (int frame = 0; frame < frames && !status; ++frame) {
    tsdf_Pose pose;
    status = tsdf_fly(context, frame, &pose);
    if (!status) status = tsdf_sense(context, &pose, depth, WIDTH, HEIGHT);
    if (!status) status = tsdf_integrate(context, &pose, depth, WIDTH, HEIGHT);
  }
  if (!status) status = tsdf_active_distance(context, NULL, 0, &voxels);
  if (!status) printf("%lld voxels, on %s\n", (long long)voxels, tsdf_device(context));
  return status ? status : tsdf_save_world(context, path);
}

int main(int count, char** arguments) {
  tsdf_context* context = NULL;
  if (count != 3) {
    fprintf(stderr, "usage: mapper FRAMES FILE\n");
    return 2;
  }
  tsdf_status status = tsdf_create(&context, NULL);
  if (!status) status = map(context, atoi(arguments[1]), arguments[2]);
  if (status) fprintf(stderr, "%s\n", tsdf_last_error());
  tsdf_destroy(context);
  return status != TSDF_OK;
}
