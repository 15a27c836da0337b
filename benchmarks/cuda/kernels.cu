// The programs of programs.py as a CUDA programmer writes them. Each reads `in`, writes `out`, and
// runs in blocks of 256 threads. Both nvcc and Clang, with no toolkit, compile this file.
#ifndef __NVCC__
#include <__clang_cuda_builtin_vars.h>
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __shfl_down_sync(mask, value, by) __nvvm_shfl_sync_down_f32(mask, value, by, 31)
#define atomicAdd __nvvm_atom_add_gen_f
#define rsqrtf __nvvm_rsqrt_approx_ftz_f
struct alignas(16) float4 {
  float x, y, z, w;
};
#endif

constexpr int kBlock = 256;

extern __shared__ float4 tile[];

extern "C" __global__ void saxpy(const float4* __restrict__ in, float4* __restrict__ out, int n) {
  const int i = blockIdx.x * kBlock + threadIdx.x;
  if (i >= n / 4) return;
  const float4 x = in[i], y = out[i];
  out[i] = {0.5f * x.x + y.x, 0.5f * x.y + y.y, 0.5f * x.z + y.z, 0.5f * x.w + y.w};
}

extern "C" __global__ void reduction(const float4* __restrict__ in, float* out, int n) {
  float sum = 0;
  for (int i = blockIdx.x * kBlock + threadIdx.x; i < n / 4; i += gridDim.x * kBlock) {
    const float4 x = in[i];
    sum += (x.x + x.y) + (x.z + x.w);
  }
  for (int by = 16; by > 0; by /= 2) sum += __shfl_down_sync(~0u, sum, by);
  if (threadIdx.x % 32 == 0) tile[threadIdx.x / 32].x = sum;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int warp = 1; warp < kBlock / 32; ++warp) sum += tile[warp].x;
  atomicAdd(out, sum);
}

extern "C" __global__ void stencil(const float* __restrict__ in, float* __restrict__ out, int n) {
  const int at = blockIdx.x * kBlock + threadIdx.x;
  const int j = at & (n - 1);
  if (at < n || at >= n * (n - 1) || j == 0 || j == n - 1) return;
  out[at] = 0.25f * (in[at - n] + in[at + n] + in[at - 1] + in[at + 1]);
}

extern "C" __global__ void nbody(const float4* __restrict__ in, float4* __restrict__ out, int n) {
  const int i = blockIdx.x * kBlock + threadIdx.x;
  const float4 here = in[i];
  float4 pull = {0, 0, 0, 0};
  for (int first = 0; first < n; first += kBlock) {
    tile[threadIdx.x] = in[first + threadIdx.x];
    __syncthreads();
#pragma unroll 8
    for (int j = 0; j < kBlock; ++j) {
      const float4 other = tile[j];
      const float x = other.x - here.x, y = other.y - here.y, z = other.z - here.z;
      const float inverse = rsqrtf(x * x + y * y + z * z + 0.01f);
      const float strength = other.w * inverse * inverse * inverse;
      pull = {pull.x + strength * x, pull.y + strength * y, pull.z + strength * z, 0};
    }
    __syncthreads();
  }
  out[i] = pull;
}

extern "C" __global__ void lbm(const float* __restrict__ in, float* __restrict__ out, int n) {
  const int at = blockIdx.x * kBlock + threadIdx.x;
  const int cells = n * n, j = at & (n - 1), row = at - j;
  float f[9], density = 0, u = 0, v = 0;
#pragma unroll
  for (int k = 0; k < 9; ++k) {
    const int x = k / 3 - 1, y = k % 3 - 1;
    f[k] = in[k * cells + ((row - x * n) & (cells - 1)) + ((j - y) & (n - 1))];
    density += f[k];
    u += x * f[k];
    v += y * f[k];
  }
  u *= 1 / density;
  v *= 1 / density;
#pragma unroll
  for (int k = 0; k < 9; ++k) {
    const int x = k / 3 - 1, y = k % 3 - 1;
    const float weight = (x ? 1.f / 6 : 2.f / 3) * (y ? 1.f / 6 : 2.f / 3);
    const float along = x * u + y * v;
    const float rest =
        weight * density * (1 + 3 * along + 4.5f * along * along - 1.5f * (u * u + v * v));
    out[k * cells + at] = f[k] + 1.2f * (rest - f[k]);
  }
}
