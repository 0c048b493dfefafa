#include "cpu/grouping.h"

#include <numeric>

namespace cbr::cpu {

Grouping::Grouping(int64_t count, const int64_t* groups, const int64_t* videos) : count_(count) {
  list.reserve(count);
  int64_t* indices = list.data();
  std::iota(indices, indices + count, 0);
  Sorter<uint64_t> sorter;
  for (const int64_t* ids : {groups, videos}) {
    const auto by_id = [ids](int64_t a, int64_t b) { return ids[a] < ids[b]; };
    if (!ids || std::is_sorted(indices, indices + count, by_id)) continue;
    const auto* sorted = sorter.sort(
        count, [&](int64_t i) { return Sorter<uint64_t>::Entry{uint64_t(ids[indices[i]]), indices[i]}; });
    for (int64_t i = 0; i < count; ++i) indices[i] = sorted[i].value;
  }

  group_starts = video_starts = {0};
  for (int64_t i = 1; (groups || videos) && i < count; ++i) {
    const bool new_video = videos && videos[indices[i]] != videos[indices[i - 1]];
    if (new_video) video_starts.push_back(int64_t(group_starts.size()));
    if (new_video || (groups && groups[indices[i]] != groups[indices[i - 1]])) group_starts.push_back(i);
  }
  video_starts.push_back(int64_t(group_starts.size()));
  group_starts.push_back(count);
}

int64_t Grouping::cap_each_video(int64_t* kept, int64_t size, int64_t limit) const {
  std::vector<int64_t> video_of(count_), taken(video_starts.size());
  for (size_t video = 0; video + 1 < video_starts.size(); ++video) {
    const int64_t end = group_starts[video_starts[video + 1]];
    for (int64_t i = group_starts[video_starts[video]]; i < end; ++i) video_of[list[i]] = int64_t(video);
  }
  int64_t remaining = 0;
  for (int64_t k = 0; k < size; ++k) {
    if (taken[video_of[kept[k]]]++ < limit) kept[remaining++] = kept[k];
  }
  return remaining;
}

}  // namespace cbr::cpu
