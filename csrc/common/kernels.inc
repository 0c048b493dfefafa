// The kernels that both back ends offer, included once in each one's namespace.
// `videos` and `offsets` are absent for a single video. Outputs come last, but for `scratch`, which is absent
// on the CPU.

void prefix_sums(const Tensor& features, const Tensor& offsets, const Tensor& table);

void region_pool(const Tensor& table, int64_t rows, const Tensor& windows, const Regions& regions,
                 const Tensor& videos, const Tensor& offsets, const Tensor& pooled);

void region_pool_backward(const Tensor& gradient, const Tensor& windows, const Regions& regions,
                          const Tensor& videos, const Tensor& offsets, const Tensor& feature_gradient,
                          const Tensor& scratch);

void pooled_mlp(const Tensor& table, int64_t rows, const Tensor& windows, const Regions& regions,
                const Tensor& videos, const Tensor& offsets, const Tensor& bias, const Tensor& length_weight,
                const Tensor& head_weight, const Tensor& head_bias, const Tensor& output);

void roi_align(const Tensor& features, const Tensor& segments, const RoiSampling& sampling,
               const Tensor& videos, const Tensor& offsets, const Tensor& pooled);

void roi_align_backward(const Tensor& gradient, const Tensor& segments, const RoiSampling& sampling,
                        const Tensor& videos, const Tensor& offsets, const Tensor& feature_gradient);

void segment_max(const Tensor& features, const Tensor& segments, const Tensor& videos, const Tensor& offsets,
                 const Tensor& maxima, const Tensor& rows);

void pairwise_tiou(const Tensor& a, const Tensor& b, const Tensor& overlaps);

void match(const Tensor& windows, const Tensor& truths, const Tensor& videos, const Tensor& offsets,
           const Tensor& overlaps, const Tensor& indices);

// Both return how many were kept, or ~row if a row is refused.
int64_t nms(const Tensor& segments, const Tensor& scores, const Tensor& groups, const Tensor& videos,
            const ValueRule& allowed, const Suppression<double>& rule, const KeepLimits& limits,
            const Tensor& kept, const Tensor& scratch);

int64_t soft_nms(const Tensor& segments, const Tensor& scores, const Tensor& groups, const Tensor& videos,
                 const ValueRule& allowed, const Suppression<double>& rule, const KeepLimits& limits,
                 bool keep_first, const Tensor& kept, const Tensor& kept_scores, const Tensor& scratch);

// Returns the first row of `segments` and the first of `kept` that is refused, or their numbers of rows.
std::pair<int64_t, int64_t> segment_vote(const Tensor& kept, const Tensor& segments, const Tensor& scores,
                                         const ValueRule& allowed, double threshold, bool weigh_by_tiou,
                                         const Tensor& voted, const Tensor& scratch);

// The detector's own steps.

void standardise(const Tensor& rows, const Tensor& row_offsets, const Tensor& unit_offsets,
                 int64_t rows_a_unit, const Tensor& mean, const Tensor& scale, double limit,
                 const Tensor& units);

// `runs` holds a WindowRun for each of `scales` scales of each video in turn.
void sliding_windows(const Tensor& runs, int64_t scales, double reach, const Tensor& windows,
                     const Tensor& videos, const Tensor& limits);

// Without `outputs`, windows are only kept within their limits.
void move_windows(const Tensor& windows, const Tensor& limits, const Tensor& outputs, const MoveRule& rule,
                  const Tensor& moved);
