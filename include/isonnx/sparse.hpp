#pragma once

#include <isonnx/tensor.hpp>
#include <memory>

namespace isonnx {

/// How a file stores a sparse tensor. `load` gives the dense form, which keeps this as the deleter of its owner, so
/// that `save` can write it sparse again wherever it has been copied to.
struct SparseForm {
  /// The elements that are stored, in a list.
  Tensor values;
  /// For each, its row-major position or its coordinates.
  Tensor indices;
  Tensor dense;

  void operator()(const void* /*elements*/) { *this = {}; }
};

/// Null unless `tensor` was loaded from a sparse tensor.
inline const SparseForm* sparse_form(const Tensor& tensor) {
  const auto* form = std::get_deleter<SparseForm>(tensor.owner());
  const bool is_all_of_it = form && form->dense.bytes() == tensor.bytes() && form->dense.type() == tensor.type() &&
                            form->dense.shape() == tensor.shape();
  return is_all_of_it ? form : nullptr;
}

}  // namespace isonnx
