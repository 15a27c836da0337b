// How any part of the double makes a driver call fail.
#pragma once

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <string>

namespace cuda_double {

struct Failure {
  CUresult result;
  std::string why;  // Printed, unless it is empty: a real driver would not say.
};

inline void require(bool holds, CUresult result, const char* why = "") {
  if (!holds) throw Failure{result, why};
}

}  // namespace cuda_double
