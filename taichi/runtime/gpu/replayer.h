// The launches of one `ti.graph`. Once they have come twice alike, the driver replays them as one.
#pragma once

#include "taichi/runtime/gpu/driver.h"

namespace taichi::runtime::gpu {

// Memory that a dispatch touches, by any number that stands for all of it.
struct Touch {
  Word key;
  bool writes;

  bool operator==(const Touch&) const = default;
};

// A dispatch, or without code an upload of the words to a frame.
struct Step {
  std::shared_ptr<Code> code;
  int64_t blocks = 0;
  std::vector<Word> words;
  std::vector<Touch> touches;
  Spot frame{};
  double work = 0;

  bool operator==(const Step&) const = default;
};

struct Replayer {
  std::vector<Step> steps;  // Of the last run.
  std::shared_ptr<Recording> recording;
};

}  // namespace taichi::runtime::gpu
