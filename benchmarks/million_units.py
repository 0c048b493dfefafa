"""Prints the bytes that `detect` needs beyond the features, Python and torch included. Linux only."""

from pathlib import Path

import models
import workloads

detector, features = models.default_detector(512), workloads.features(1_000_000, 512)
found = detector.detect(features)
assert found.segments.max() > 0.99 * detector.timing.time_base().duration(len(features))
# Unlike getrusage, this peak is not inherited from the parent process.
peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
print(int(peak.split()[1]) * 1024 - features.nbytes)
