#include <algorithm>
#include <cmath>

#include "lib/ops/base/shape_checks.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/conversion.hpp"

namespace isonnx::ops {
namespace {

// Gauss-Jordan elimination with partial pivoting, which destroys the matrix. A singular one gives infinities or NaNs.
void invert(const ComputeContext& context, double* matrix, double* result, int64_t size) {
  std::fill_n(result, size * size, 0.0);
  for (int64_t k = 0; k < size; ++k) result[k * size + k] = 1;
  for (int64_t k = 0; k < size; ++k) {
    if (size > 64) context.host().check_cancelled();
    int64_t pivot = k;
    for (int64_t row = k + 1; row < size; ++row)
      if (std::abs(matrix[row * size + k]) > std::abs(matrix[pivot * size + k])) pivot = row;
    const double divisor = matrix[pivot * size + k];
    for (double* side : {matrix, result}) {
      if (pivot != k) std::swap_ranges(side + k * size, side + (k + 1) * size, side + pivot * size);
      for (int64_t column = 0; column < size; ++column) side[k * size + column] /= divisor;
    }
    context.parallel_for(size, 2 * size, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        if (row == k) continue;
        const double factor = matrix[row * size + k];
        for (double* side : {matrix, result})
          for (int64_t column = 0; column < size; ++column)
            side[row * size + column] -= factor * side[k * size + column];
      }
    });
  }
}

class Inverse : public Operator {
 public:
  void infer(InferContext& context) const override {
    require_type(context, 0, {DataType::float16, DataType::float32, DataType::float64});
    context.set_output_like(0, 0);
    if (!context.has_shape(0)) return;
    const Dims& shape = context.shape(0);
    require(shape.size() >= 2 && may_equal(shape.back(), shape[shape.size() - 2]),
            "expected square matrices, got shape ", shape);
  }

  void compute(ComputeContext& context) const override {
    const Tensor& input = context.input(0);
    const int64_t size = input.shape().back();
    Tensor matrices = context.allocate(DataType::float64, input.shape());
    convert_elements(context, input, matrices);
    Tensor results = context.allocate(DataType::float64, input.shape());
    for (int64_t first = 0, i = 0; first < input.count(); first += size * size, ++i) {
      if (i % 16 == 15) context.host().check_cancelled();
      invert(context, matrices.mutable_data<double>() + first, results.mutable_data<double>() + first, size);
    }
    set_converted_output(context, results);
  }
};

}  // namespace

void define_inverse(OperatorRegistry& registry) {
  registry.add<Inverse>({.name = "Inverse", .domain = "com.microsoft"});
}

}  // namespace isonnx::ops
