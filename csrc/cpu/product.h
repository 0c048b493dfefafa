// The inner loop of the matrix products: a few rows of the left factor against panels of the right one.
#pragma once

#include <memory>
#include <new>

#include "cpu/runtime.h"

namespace cbr::cpu {

// A right factor of `depth` rows, cut into panels one cache line wide that each lie in one piece.
template <class Real>
class Panels {
 public:
  static constexpr int kWidth = 64 / sizeof(Real);

  // Leaves room for the widest tile to stick out.
  Panels(int64_t depth, int64_t columns)
      : depth_(depth),
        columns_(ceil_div(columns, 2 * kWidth) * 2 * kWidth),
        lines_(new Line[depth * columns_ / kWidth]) {}

  Real* at(int64_t k, int64_t column) const {
    return lines_[column / kWidth * depth_ + k].values + column % kWidth;
  }

  // Sets rows [begin, end) to value(k, column), and to zero from `columns` on.
  template <class Value>
  void fill(int64_t begin, int64_t end, int64_t columns, Value value) {
    for (int64_t first = 0; first < columns_; first += kWidth) {
      for (int64_t k = begin; k < end; ++k) {
        Real* line = at(k, first);
        if (first + kWidth <= columns) {
#pragma omp simd
          for (int c = 0; c < kWidth; ++c) line[c] = value(k, first + c);
        } else {
          for (int c = 0; c < kWidth; ++c) line[c] = first + c < columns ? value(k, first + c) : 0;
        }
      }
    }
  }

 private:
  struct alignas(64) Line {
    Real values[kWidth];
  };

  int64_t depth_, columns_;
  std::unique_ptr<Line[]> lines_;
};

constexpr int kTileRows = 6;

// Six rows by two vectors of a product. Its twelve sums and their operands just fill AVX2's registers.
template <class Real, int kVectorBytes>
class ProductTile {
 public:
  static constexpr int kLanes = kVectorBytes / sizeof(Real), kColumns = 2 * kLanes;

  explicit ProductTile(int64_t column) : column_(column) {}

  // Adds left(row, k) times row `first + k` of `right`, for each k under `count`.
  template <class Left>
  void add(Left left, const Panels<Real>& right, int64_t first, int64_t count) {
    const Real *low = right.at(first, column_), *high = right.at(first, column_ + kLanes);
#pragma GCC unroll 4
    for (int64_t k = 0; k < count; ++k) {
      const Vector a = *reinterpret_cast<const Vector*>(low + k * Panels<Real>::kWidth);
      const Vector b = *reinterpret_cast<const Vector*>(high + k * Panels<Real>::kWidth);
      CBR_UNROLL
      for (int row = 0; row < kTileRows; ++row) {
        const Real value = left(row, k);
        sums_[row][0] += value * a;
        sums_[row][1] += value * b;
      }
    }
  }

  // Calls store(row, column, sum) for the tile's first `rows` rows, and its columns under `columns`.
  template <class Store>
  void store(int64_t rows, int64_t columns, Store store) const {
    alignas(64) Real values[kTileRows][kColumns];
    CBR_UNROLL
    for (int row = 0; row < kTileRows; ++row) {
      *reinterpret_cast<Vector*>(values[row]) = sums_[row][0];
      *reinterpret_cast<Vector*>(values[row] + kLanes) = sums_[row][1];
    }
    const auto store_rows = [&](auto count) {
      for (int row = 0; row < lesser<int64_t>(rows, kTileRows); ++row) {
#pragma omp simd
        for (int c = 0; c < int(count); ++c) store(row, column_ + c, values[row][c]);
      }
    };
    if (column_ + kColumns <= columns) return store_rows(std::integral_constant<int, kColumns>{});
    store_rows(columns - column_);
  }

 private:
  typedef Real Vector __attribute__((vector_size(kVectorBytes), may_alias));

  int64_t column_;
  Vector sums_[kTileRows][2] = {};
};

// Calls store(row, column, sum) for rows [begin, end) of a product. Each row of the left factor is `parts`
// runs of `length` values, which start at left(row, part).
template <int kVectorBytes, class Real, class Left, class Store>
void multiply(int64_t begin, int64_t end, int parts, int64_t length, Left left, const Panels<Real>& right,
              int64_t columns, Store store) {
  using Tile = ProductTile<Real, kVectorBytes>;
  constexpr int64_t kRowsAtOnce = 8 * kTileRows;  // a panel stays in the cache while these pass it
  for (int64_t block = begin; block < end; block += kRowsAtOnce) {
    for (int64_t column = 0; column < columns; column += Tile::kColumns) {
      for (int64_t first = block; first < lesser(block + kRowsAtOnce, end); first += kTileRows) {
        Tile tile(column);
        for (int part = 0; part < parts; ++part) {
          const Real* rows[kTileRows];
          CBR_UNROLL
          for (int row = 0; row < kTileRows; ++row) rows[row] = left(lesser(first + row, end - 1), part);
          tile.add([&](int row, int64_t k) { return rows[row][k]; }, right, part * length, length);
        }
        tile.store(end - first, columns, [&](int row, int64_t c, Real sum) { store(first + row, c, sum); });
      }
    }
  }
}

}  // namespace cbr::cpu
