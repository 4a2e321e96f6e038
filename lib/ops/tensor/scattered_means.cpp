#include "lib/ops/tensor/scattered_means.hpp"

#include <algorithm>
#include <cmath>

#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/math/conversion.hpp"

namespace isonnx::ops {
namespace {

// The data and the updates as `T`s.
template <class T>
class Contributions {
 public:
  Contributions(const ComputeContext& context, const Tensor& data, const Tensor& updates, ScatterAdd add)
      : context_(context),
        data_(converted(context, data, data_type_of<T>)),
        updates_(converted(context, updates, data_type_of<T>)),
        add_(add) {}

  // For each element, the sum of `term` over its value and its updates.
  Tensor total_of(T (*term)(T)) const {
    Tensor totals = terms_of(data_, term);
    add_(totals, terms_of(updates_, term));
    return totals;
  }

 private:
  Tensor terms_of(const Tensor& values, T (*term)(T)) const {
    Tensor terms = context_.allocate(values.type(), values.shape());
    std::ranges::transform(values.values<T>(), terms.mutable_data<T>(), term);
    return terms;
  }

  const ComputeContext& context_;
  Tensor data_;
  Tensor updates_;
  ScatterAdd add_;
};

// A sum that has overflowed gives way to that of the scaled values, which cannot.
Tensor float_means(const Contributions<double>& values) {
  const Tensor counts = values.total_of([](double) { return 1.0; });
  const Tensor scaled = values.total_of([](double x) { return x * 0x1p-64; });
  Tensor means = values.total_of([](double x) { return x; });
  for (int64_t i = 0, size = means.count(); i < size; ++i) {
    double& mean = means.mutable_data<double>()[i];
    const double count = counts.data<double>()[i];
    mean = std::isfinite(mean) ? mean / count : scaled.data<double>()[i] / count * 0x1p64;
  }
  return means;
}

// The high and the low halves are added apart, so that no sum wraps.
template <class T>
Tensor integer_means(const Contributions<T>& values) {
  const Tensor counts = values.total_of([](T) -> T { return 1; });
  const Tensor high = values.total_of([](T x) -> T { return x >> 32; });
  Tensor means = values.total_of([](T x) -> T { return x & 0xffffffff; });
  for (int64_t i = 0, size = means.count(); i < size; ++i) {
    T& mean = means.mutable_data<T>()[i];
    const Int128 sum = Int128{high.data<T>()[i]} * (Int128{1} << 32) + static_cast<std::uint64_t>(mean);
    const T count = counts.data<T>()[i];
    mean = static_cast<T>(sum / count - (sum % count < 0 ? 1 : 0));
  }
  return means;
}

}  // namespace

Tensor scattered_means(const ComputeContext& context, const Tensor& data, const Tensor& updates, ScatterAdd add) {
  if (is_floating(data.type())) return float_means({context, data, updates, add});
  if (data.type() == DataType::uint64) return integer_means<std::uint64_t>({context, data, updates, add});
  return integer_means<int64_t>({context, data, updates, add});
}

}  // namespace isonnx::ops
