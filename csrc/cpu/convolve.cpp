// One residual layer of the stem. Its three taps are read where they lie, so nothing is gathered.
#include <vector>

#include "cpu/kernels.h"
#include "cpu/product.h"

namespace cbr::cpu {
namespace {

constexpr int kTaps = 3;

// The rows that each unit reads. Each video repeats its end units.
class Taps {
 public:
  Taps(const Tensor& offsets, int64_t dilation) : videos_(offsets.rows - 1), offsets_(offsets.as<int64_t>()) {
    units_.reserve(offsets_[videos_]);
    for (int64_t video = 0; video < videos_; ++video) {
      const int64_t first = offsets_[video], last = offsets_[video + 1] - 1;
      for (int64_t row = first; row <= last; ++row) {
        units_.push_back({{greater(row - dilation, first), row, lesser(row + dilation, last)}, video});
      }
    }
  }

  int64_t source(int64_t row, int tap) const { return units_[row].sources[tap]; }
  int64_t video(int64_t row) const { return units_[row].video; }

 private:
  struct Unit {
    int64_t sources[kTaps], video;
  };

  int64_t videos_;
  const int64_t* offsets_;
  std::vector<Unit> units_;
};

// For each unit and tap, the sum of the gradients of the units that read it through that tap.
template <class Real>
class Readers {
 public:
  Readers(const Taps& taps, const Real* gradients, int64_t rows, int64_t width, int64_t videos)
      : sums_((2 * videos + 1) * width), rows_(kTaps * rows, sums_.data()) {
    const Real* zeros = sums_.data();
    for (int64_t row = 0; row < rows; ++row) {
      for (int tap = 0; tap < kTaps; ++tap) {
        const Real *&known = rows_[kTaps * taps.source(row, tap) + tap], *own = gradients + row * width;
        if (known == zeros) {
          known = own;
          continue;
        }
        // Only a video's end units have several readers.
        Real* sum = sums_.data() + (1 + 2 * taps.video(row) + tap / 2) * width;
#pragma omp simd
        for (int64_t c = 0; c < width; ++c) sum[c] = known[c] + own[c];
        known = sum;
      }
    }
  }

  const Real* operator()(int64_t row, int tap) const { return rows_[kTaps * row + tap]; }

 private:
  std::vector<Real> sums_;
  std::vector<const Real*> rows_;
};

// Each thread sums over all the rows for its own channels, so the order is fixed.
template <class Real>
void sum_weight_gradient(const Taps& taps, const Real* units, const Panels<Real>& gradients, int64_t rows,
                         int64_t width, Real* sums) {
  constexpr int kChannels = kTileRows / kTaps;
  constexpr int64_t kRowsAtOnce = 128;
  parallel_for(ceil_div(width, kChannels), rows * width / 4, [&](int64_t begin, int64_t end, auto bytes) {
    using Tile = ProductTile<Real, bytes>;
    for (int64_t top = 0; top < rows; top += kRowsAtOnce) {
      const int64_t count = lesser(kRowsAtOnce, rows - top);
      for (int64_t first = begin * kChannels; first < lesser(end * kChannels, width); first += kChannels) {
        Real left[kRowsAtOnce][kTileRows];
        for (int64_t k = 0; k < count; ++k) {
          CBR_UNROLL
          for (int i = 0; i < kTileRows; ++i) {
            left[k][i] = units[taps.source(top + k, i % kTaps) * width + lesser(first + i / kTaps, width - 1)];
          }
        }
        for (int64_t column = 0; column < width; column += Tile::kColumns) {
          Tile tile(column);
          tile.add([&](int i, int64_t k) { return left[k][i]; }, gradients, top, count);
          tile.store((width - first) * kTaps, width, [&](int i, int64_t c, Real sum) {
            sums[(i % kTaps * width + first + i / kTaps) * width + c] += sum;
          });
        }
      }
    }
  });
}

}  // namespace

void convolve(const Tensor& units, const Tensor& offsets, int64_t dilation, const Tensor& weight,
              const Tensor& bias, const Tensor& gains, const Tensor& outputs, const Tensor& slopes) {
  const Taps taps(offsets, dilation);
  const int64_t width = units.columns;
  with_real_type(units, [&](auto type) {
    using Real = decltype(type);
    const Real *in = units.as<Real>(), *weights = weight.as<Real>(), *biases = bias.as<Real>();
    const Real* all_gains = gains.as<Real>();
    Real *out = outputs.as<Real>(), *slope = slopes.as<Real>();
    Panels<Real> right(kTaps * width, width);
    right.fill(0, kTaps * width, width, [&](int64_t k, int64_t c) { return weights[c * kTaps * width + k]; });
    parallel_for(units.rows, width * width / 8, [&](int64_t begin, int64_t end, auto bytes) {
      const auto run = [&](auto store) {
        const auto left = [&](int64_t row, int tap) { return in + taps.source(row, tap) * width; };
        multiply<bytes>(begin, end, kTaps, width, left, right, width, [&](int64_t row, int64_t c, Real sum) {
          const Real change = Perceptron<Real>::relu(sum + biases[c]);
          store(row, c, change);
        });
      };
      if (!slope) {
        return run([&](int64_t row, int64_t c, Real change) { out[row * width + c] = in[row * width + c] + change; });
      }
      run([&](int64_t row, int64_t c, Real change) {
        const Real gain = all_gains[taps.video(row) * width + c];
        out[row * width + c] = in[row * width + c] + change * gain;
        slope[row * width + c] = change > 0 ? gain : 0;
      });
    });
  });
}

void convolve_backward(const Tensor& gradient, const Tensor& gated, const Tensor& units, const Tensor& offsets,
                       int64_t dilation, const Tensor& weight, const Tensor& unit_gradient,
                       const Tensor& transposed_weight_gradient) {
  const Taps taps(offsets, dilation);
  const int64_t rows = units.rows, width = units.columns;
  with_real_type(units, [&](auto type) {
    using Real = decltype(type);
    const Real *given = gradient.as<Real>(), *passed = gated.as<Real>(), *weights = weight.as<Real>();
    Real* out = unit_gradient.as<Real>();

    Panels<Real> right(kTaps * width, width), gradients(rows, width);
    for (int tap = 0; tap < kTaps; ++tap) {
      right.fill(tap * width, (tap + 1) * width, width,
                 [&](int64_t k, int64_t c) { return weights[((k - tap * width) * kTaps + tap) * width + c]; });
    }
    const Readers<Real> readers(taps, passed, rows, width, offsets.rows - 1);
    parallel_for(rows, width * width / 8, [&](int64_t begin, int64_t end, auto bytes) {
      multiply<bytes>(begin, end, kTaps, width, std::cref(readers), right, width,
                      [&](int64_t row, int64_t c, Real sum) { out[row * width + c] = given[row * width + c] + sum; });
      gradients.fill(begin, end, width, [&](int64_t row, int64_t c) { return passed[row * width + c]; });
    });
    sum_weight_gradient(taps, units.as<Real>(), gradients, rows, width, transposed_weight_gradient.as<Real>());
  });
}

}  // namespace cbr::cpu
