// A stable sort in one launch. A radix sort takes about twenty, which cost more than all the rest of NMS.
#pragma once

#include "cuda/runtime.cuh"

namespace cbr::cuda {

// An ascending_key as a signed integer that sorts alike.
template <class Key>
__device__ __forceinline__ int64_t signed_key(Key key) {
  return int64_t(key ^ uint64_t{sizeof(Key) == 8} << 63);
}

__device__ __forceinline__ int64_t sort_key(double value) { return signed_key(ascending_key(value)); }

template <class Real>
__device__ __forceinline__ Real value_of_signed_key(int64_t key) {
  constexpr KeyOf<Real> kSign = KeyOf<Real>{1} << (8 * sizeof(Real) - 1);
  const auto bits = KeyOf<Real>(key ^ uint64_t{sizeof(Real) == 8} << 63);
  return bit_cast<Real>(bits >= kSign ? bits ^ kSign : ~bits);
}

// Key i is `integers[i]`, `integers[through[i]]`, or the sort_key of `reals[i]`.
struct Keys {
  const int64_t* integers;
  const int64_t* through = nullptr;
  const double* reals = nullptr;
};

// The keys in rising order, and where each came from.
struct Sorted {
  int64_t *keys, *order;
};

// Keeps 16 bytes a key of `scratch`, or 8 if `order` is given, and borrows 16 more.
Sorted sort(const Keys& keys, int64_t count, Scratch& scratch, int64_t* order = nullptr);

}  // namespace cbr::cuda
