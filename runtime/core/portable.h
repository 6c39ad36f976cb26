#pragma once

/// Marks a scalar function that both CPU loops and CUDA kernels inline.
#ifdef __CUDACC__
#define TROUPE_FORMULA __host__ __device__ __forceinline__
#else
#define TROUPE_FORMULA [[gnu::always_inline]] inline
#endif
