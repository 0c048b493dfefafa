// A stable sort without comparisons: mispredicted branches would make std::sort most of the cost of NMS.
#pragma once

#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "common/suppression.h"
#include "cpu/runtime.h"

namespace cbr::cpu {

// Scratch memory that is not zeroed, and is kept from one group to the next.
template <class T>
class Buffer {
 public:
  void reserve(int64_t count) {
    if (count <= capacity_) return;
    items_.reset(new T[count]);
    capacity_ = count;
    prefer_huge_pages(reinterpret_cast<uintptr_t>(items_.get()), count * sizeof(T));
  }
  T& operator[](int64_t i) const { return items_[i]; }
  T* data() const { return items_.get(); }

 private:
  std::unique_ptr<T[]> items_;
  int64_t capacity_ = 0;
};

template <class Key>
class Sorter {
 public:
  struct Entry {
    Key key;
    int64_t value;
  };

  // Sorts entry_at(0) ... entry_at(count - 1) by key. The result lasts until the next call.
  template <class EntryAt>
  const Entry* sort(int64_t count, EntryAt entry_at) {
    entries_.reserve(count);
    spare_.reserve(count);
    Entry* entries = entries_.data();
    Key any = 0, all = ~Key{0};
    for (int64_t i = 0; i < count; ++i) {
      entries[i] = entry_at(i);
      any |= entries[i].key;
      all &= entries[i].key;
    }
    if (count <= kTile) return sort_by_rank(int(count));
    for (int shift = 0; shift < int(8 * sizeof(Key)); shift += 8) {
      if (digit(any ^ all, shift) != 0) sort_by_digit(count, shift);
    }
    return entries_.data();
  }

 private:
  using Counts = std::array<int64_t, 256>;
  static constexpr int64_t kChunk = 1 << 14;

  static int digit(Key key, int shift) { return int(key >> shift) & 255; }

  const Entry* sort_by_rank(int count) {
    Key keys[kTile];
    for (int i = 0; i < count; ++i) keys[i] = entries_[i].key;
    for (int i = 0; i < count; ++i) {
      int rank = 0;
      for (int j = 0; j < count; ++j) rank += (keys[j] < keys[i]) | ((keys[j] == keys[i]) & (j < i));
      spare_[rank] = entries_[i];
    }
    return spare_.data();
  }

  __attribute__((noinline)) void sort_by_digit(int64_t count, int shift) {
    const int64_t chunks = ceil_div(count, kChunk);
    counts_.assign(chunks, Counts{});
    const auto for_each_entry = [&](auto visit) {
      auto body = [&](int64_t begin, int64_t end) {
        for (int64_t chunk = begin; chunk < end; ++chunk) {
          Counts& counts = counts_[chunk];
          const Entry* last = entries_.data() + lesser((chunk + 1) * kChunk, count);
          for (const Entry* entry = &entries_[chunk * kChunk]; entry < last; ++entry) {
            visit(*entry, counts[digit(entry->key, shift)]);
          }
        }
      };
      run_ranges(chunks, 1, run_baseline<decltype(body)>, &body);
    };
    for_each_entry([](const Entry&, int64_t& seen) { ++seen; });
    int64_t next = 0;
    for (int value = 0; value < 256; ++value) {
      for (Counts& counts : counts_) next += std::exchange(counts[value], next);
    }
    for_each_entry([out = spare_.data()](const Entry& entry, int64_t& place) { out[place++] = entry; });
    std::swap(entries_, spare_);
  }

  Buffer<Entry> entries_, spare_;
  std::vector<Counts> counts_;
};

}  // namespace cbr::cpu
