#include "lib/verify/proof/failure.hpp"

#include <algorithm>
#include <isonnx/evaluation.hpp>
#include <isonnx/parameters.hpp>

#include "lib/analysis/refinements.hpp"
#include "lib/verify/proof/plain_form.hpp"

namespace isonnx::verification {
namespace {

constexpr Failure impossible_if(bool holds) { return holds ? Failure::impossible : Failure::possible; }

bool broadcasts_to(const Dims& dims, const Dims& target) {
  return dims.size() <= target.size() && std::equal(dims.rbegin(), dims.rend(), target.rbegin(),
                                                    [](const Dim& a, const Dim& b) { return a == 1 || a == b; });
}

// A node whose inputs and first output have known types and ranks. Inference has checked all that is a number.
class FailureCheck {
 public:
  FailureCheck(const Node& node, const Rewriter& rewriter)
      : node_(node), rewriter_(rewriter), result_(*rewriter.facts(node.output()).shape) {}

  Failure of_elementwise() const {
    for (std::size_t i = 0; i < node_.inputs().size(); ++i) {
      if (!node_.input(i)) continue;
      if (!is_ordinary_number(facts(i).type) || !broadcasts_to(shape(i), result_)) return Failure::possible;
      if (node_.is("Clip") && i > 0 && !facts(i).fixed_shape()) return Failure::possible;
    }
    const bool divides = (node_.is("Div") || node_.is("Mod") || node_.is("Pow")) && is_integer(facts(0).type);
    return impossible_if(!divides || rewriter_.range(node_.input(1)).low > 0);
  }

  Failure of_other() const {
    const std::string& op = node_.op_type;
    if (op == "Reshape") return of_reshape();
    if (op == "Gather") return of_gather();
    if (op == "Expand" || op == "ConstantOfShape") return of_sizes();
    if (op == "Concat") return of_concat();
    if (op == "Range") return impossible_if(are_constant_from(2) && element_range(2).low > 0);
    if (op == "Slice") return impossible_if(are_constant_from(3) && (!node_.input(1) || facts(1).fixed_shape()));
    if (!are_constant_from(1)) return Failure::possible;
    if (op == "Squeeze") return impossible_if(product(shape(0)) == product(result_));
    if (op == "Pad") {
      const std::optional<PadParams> pad = PadParams::of(node_);
      return impossible_if(pad && std::ranges::count(pad->pads, 0) == std::ssize(pad->pads));
    }
    if (op == "MatMul" || op == "Gemm")
      return impossible_if(shape(1).size() == 2 && shape(0).back().is_number() &&
                           !node_.get<std::int64_t>("transA", 0) &&
                           (!node_.input(2) || broadcasts_to(shape(2), result_)));
    if (op.starts_with("Reduce") || op.starts_with("Arg"))
      return facts(0).fixed_shape() && product(shape(0)) != 0 ? Failure::impossible : Failure::only_if_empty;
    return impossible_if(op == "Shape" || op == "Size" || op == "Transpose" || op == "Unsqueeze" || op == "Flatten" ||
                         op == "Softmax" || op == "LogSoftmax" || op == "Dropout");
  }

 private:
  const Facts& facts(std::size_t index) const { return rewriter_.facts(node_.input(index)); }
  const Dims& shape(std::size_t index) const { return *facts(index).shape; }
  Range element_range(std::size_t index) const { return range_of(facts(index).constant); }

  bool are_constant_from(std::size_t first) const {
    for (std::size_t i = first; i < node_.inputs().size(); ++i)
      if (node_.input(i) && !facts(i).constant) return false;
    return true;
  }

  // A size that comes out as 0 stands for another one, or leaves a -1 open.
  Failure of_reshape() const {
    const std::optional<Dims> target = node_.input(1) ? ops::elements_of(facts(1)) : std::nullopt;
    if (!target || product(shape(0)) != product(result_)) return Failure::possible;
    if (!std::ranges::all_of(*target, [](const Dim& size) { return size == -1 || size.is_non_negative(); }))
      return Failure::possible;
    const bool has_rest = std::ranges::count(*target, Dim(-1)) > 0;
    for (std::size_t axis = 0; axis < target->size(); ++axis) {
      const bool is_kept = !has_rest && axis < shape(0).size() && shape(0)[axis] == result_[axis];
      if ((*target)[axis] != -1 && !is_kept && !is_positive(result_[axis])) return Failure::only_if_empty;
    }
    return Failure::impossible;
  }

  Failure of_gather() const {
    if (!facts(1).constant) return Failure::possible;
    const std::int64_t axis = node_.get<std::int64_t>("axis", 0);
    const Dim& size = shape(0)[static_cast<std::size_t>(axis < 0 ? axis + std::ssize(shape(0)) : axis)];
    const double needed = std::max(element_range(1).high + 1, -element_range(1).low);
    if (needed < 0x1p53 && is_at_most(static_cast<std::int64_t>(needed), size)) return Failure::impossible;
    return needed == 1 ? Failure::only_if_empty : Failure::possible;
  }

  Failure of_sizes() const {
    const std::optional<Dims> sizes = ops::elements_of(facts(node_.inputs().size() - 1));
    return impossible_if(sizes && std::ranges::all_of(*sizes, &Dim::is_non_negative) &&
                         broadcasts_to(*sizes, result_) && (!node_.is("Expand") || broadcasts_to(shape(0), result_)));
  }

  Failure of_concat() const {
    const std::int64_t axis = node_.get<std::int64_t>("axis", 1);
    for (std::size_t i = 1; i < node_.inputs().size(); ++i)
      for (std::int64_t other = 0; other < std::ssize(result_); ++other)
        if (const auto at = static_cast<std::size_t>(other);
            other != axis && other != axis + std::ssize(result_) && shape(i)[at] != shape(0)[at])
          return Failure::possible;
    return Failure::impossible;
  }

  const Node& node_;
  const Rewriter& rewriter_;
  Dims result_;
};

}  // namespace

Failure failure_of(const Node& node, const Rewriter& rewriter, const OperatorRegistry& operators) {
  if (node.is("Constant") || node.is("Identity")) return Failure::impossible;
  const auto is_known = [&](const Value* value) {
    return !value || (rewriter.facts(value).shape && rewriter.facts(value).type != DataType::undefined);
  };
  if (!node.domain.empty() || !node.output() || !is_known(node.output()) ||
      !std::ranges::all_of(node.inputs(), is_known))
    return Failure::possible;
  const FailureCheck check(node, rewriter);
  return is_elementwise(node, operators) ? check.of_elementwise() : check.of_other();
}

bool keeps_failures(std::string_view pass, const Node& node) {
  constexpr std::string_view passes[] = {"eliminate_common_subexpression",
                                         "fold_constants",
                                         "fuse_add_bias_into_conv",
                                         "fuse_consecutive_concats",
                                         "fuse_consecutive_reduce_unsqueeze",
                                         "fuse_layer_normalization",
                                         "fuse_matmul_add_bias_into_gemm",
                                         "fuse_pad_into_conv",
                                         "fuse_pad_into_pool",
                                         "fuse_qkv",
                                         "fuse_transpose_into_gemm",
                                         "rewrite_where"};
  return std::ranges::count(passes, pass) > 0 || (pass == "eliminate_if_with_const_cond" && node.is("If"));
}

}  // namespace isonnx::verification
