// A test-only stand-in for CUDA's header of that name.
#pragma once

#include "scheduler.h"

namespace cooperative_groups {

struct this_grid {
  void sync() const { cuda_on_host::meet_grid(); }
};

}  // namespace cooperative_groups
