#pragma once

// What the classifiers and regressors share: rows of features come in, and scores and labels go out.

#include "lib/ops/ml/lists.hpp"

namespace isonnx::ops {

/// Throws unless the input holds float32, float64, int32 or int64.
void require_features(const InferContext& context, size_t input = 0);

/// Checks that input 0 is a row of features, or a matrix of such rows, and gives the number of rows.
Dim infer_rows(const InferContext& context);
/// The same, where each row must have exactly `features` elements.
Dim infer_rows(const InferContext& context, int64_t features);

/// In the order of TreeEnsemble's numbers for them.
enum class PostTransform { none, softmax, logistic, softmax_zero, probit };

PostTransform read_post_transform(const Node& node);

/// Transforms a float32 or float64 matrix in place.
void transform_scores(const ComputeContext& context, PostTransform transform, Tensor& scores);

/// A classifier's two outputs: a label and a row of scores for each row of features.
class Classes {
 public:
  /// The labels are "classlabels_strings", or the integers of this name.
  Classes(const Node& node, std::string_view integer_labels);

  int64_t count() const { return labels_.count(); }
  PostTransform transform() const { return transform_; }

  void infer(InferContext& context, const Dim& rows, int64_t scores) const;

  /// Output 1 holds a score for each class. Picks the first of the best, and transforms the scores.
  void finish_by_best(ComputeContext& context) const;
  /// The second of output 1's two columns decides: the second class wins where that exceeds `threshold`.
  void finish_by_threshold(ComputeContext& context, float threshold) const;
  /// The same with the position of each row's class given.
  void finish(ComputeContext& context, std::span<const int64_t> winners) const;

 private:
  Tensor labels_;
  PostTransform transform_;
};

/// Fills a matrix of two columns with each row's one score `s` for the second class, and for the first, `1 - s` if that
/// is a probability and `-s` if it is a margin.
void spread_over_two_classes(const Tensor& second, bool is_probability, Tensor& scores);

}  // namespace isonnx::ops
