#include <algorithm>
#include <cmath>

#include "lib/ops/catalog.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"

namespace isonnx::ops {
namespace {

// Gaussian elimination with partial pivoting, which destroys the matrix.
double determinant(const ComputeContext& context, double* matrix, int64_t size) {
  double result = 1;
  for (int64_t k = 0; k < size; ++k) {
    if (size - k > 64) context.host().check_cancelled();
    double* top = matrix + k * size;
    double* pivot = top;
    for (double* row = top; row < matrix + size * size; row += size)
      if (std::abs(row[k]) > std::abs(pivot[k]) || std::isnan(row[k])) pivot = row;
    if (pivot[k] == 0) return 0;
    result *= pivot == top ? pivot[k] : -pivot[k];
    if (pivot != top) std::swap_ranges(top, top + size, pivot);
    context.parallel_for(size - k - 1, size - k, [&](int64_t begin, int64_t end) {
      for (double* row = top + (begin + 1) * size; row <= top + end * size; row += size) {
        const double factor = row[k] / top[k];
        for (int64_t column = k + 1; column < size; ++column) row[column] -= factor * top[column];
      }
    });
  }
  return result;
}

class Det : public Operator {
 public:
  void infer(InferContext& context) const override {
    require_type(context, 0, is_real_type);
    if (!context.has_shape(0)) return context.set_output(0, context.type(0));
    const Dims& shape = context.shape(0);
    require(shape.size() >= 2 && may_equal(shape.back(), shape[shape.size() - 2]),
            "expected square matrices, got shape ", shape);
    context.set_output(0, context.type(0), Dims(shape.begin(), shape.end() - 2));
  }

  void compute(ComputeContext& context) const override {
    const Tensor& input = context.input(0);
    const int64_t size = input.shape().back();
    Tensor matrices = context.allocate(DataType::float64, input.shape());
    convert_elements(context, input, matrices);
    Tensor results = context.allocate(DataType::float64, context.output_shape());
    for (int64_t i = 0; i < results.count(); ++i) {
      if (i % 64 == 63) context.host().check_cancelled();
      results.mutable_data<double>()[i] = determinant(context, matrices.mutable_data<double>() + i * size * size, size);
    }
    set_converted_output(context, results);
  }
};

}  // namespace

void define_determinant(OperatorRegistry& registry) { registry.add<Det>({.name = "Det", .since = 11}); }

}  // namespace isonnx::ops
