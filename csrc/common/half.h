// Storage for 16-bit floats. Arithmetic on them happens in float, and rounds to nearest even on the way back.
#pragma once

#include <type_traits>

#include "common/portable.h"

namespace cbr {

struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;
  CBR_SHARED explicit BFloat16(float value) {
    const auto wide = bit_cast<uint32_t>(value);
    const uint32_t rounded = wide + 0x7fff + ((wide >> 16) & 1);
    bits = is_nan(value) ? 0x7fc0 : rounded >> 16;
  }
  CBR_SHARED operator float() const { return bit_cast<float>(uint32_t{bits} << 16); }
};

// The host conversions are branch-free so that loops over them vectorise.
struct Half {
  uint16_t bits;

  Half() = default;
  CBR_SHARED explicit Half(float value) {
#ifdef __CUDA_ARCH__
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
    const float size = fabsf(value);
    const auto wide = bit_cast<uint32_t>(size);
    const uint32_t normal = (wide - kExponentGap + 0xfff + ((wide >> 13) & 1)) >> 13;
    // Floats in [0.5, 1) are as far apart as subnormal halves, so the addition does the rounding.
    const uint32_t subnormal = bit_cast<uint32_t>(size + 0.5f) - bit_cast<uint32_t>(0.5f);
    const uint32_t magnitude = size < 0x1p-14f ? subnormal : lesser<uint32_t>(normal, kInfinity);
    bits = (is_nan(value) ? 0x7e00 : magnitude) | ((bit_cast<uint32_t>(value) >> 16) & 0x8000);
#endif
  }
  CBR_SHARED operator float() const {
#ifdef __CUDA_ARCH__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#else
    const uint32_t magnitude = bits & 0x7fff;
    const uint32_t normal = (magnitude << 13) + (magnitude >= kInfinity ? 2 * kExponentGap : kExponentGap);
    const auto subnormal = bit_cast<uint32_t>(float(int32_t(magnitude)) * 0x1p-24f);
    return bit_cast<float>((magnitude < 0x400 ? subnormal : normal) | (uint32_t{bits} & 0x8000) << 16);
#endif
  }

 private:
  static constexpr uint32_t kExponentGap = (127 - 15) << 23;
  static constexpr uint32_t kInfinity = 0x7c00;
};

// The type in which values stored as T are summed.
template <class T>
using Sum = std::conditional_t<std::is_same_v<T, double>, double, float>;

}  // namespace cbr
