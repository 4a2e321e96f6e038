#include "passes/catalog.hpp"
#include "passes/operands.hpp"

namespace isonnx::passes {
namespace {

// The subscripts of a stack of matrices. An ellipsis is one '.'.
struct Term {
  std::string batch;
  char row;
  char column;

  static std::optional<Term> of(std::string text) {
    if (text.starts_with("...")) text.erase(0, 2);
    if (text.size() < 2 || text[text.size() - 2] == '.') return std::nullopt;
    for (std::size_t i = 1; i < text.size(); ++i)
      if (text[i] == '.' || text.find(text[i]) < i) return std::nullopt;
    return Term{text.substr(0, text.size() - 2), text[text.size() - 2], text.back()};
  }

  bool is_over(char a, char b) const { return (row == a && column == b) || (row == b && column == a); }
};

Value* transposed(Value* matrices, std::size_t rank, Rewriter& rewriter) {
  Shape perm;
  while (perm.size() < rank) perm.push_back(std::ssize(perm));
  std::swap(perm[rank - 2], perm[rank - 1]);
  return rewriter.op("Transpose", {matrices}, {{"perm", perm}});
}

// Einsum is computed as this very MatMul.
Outcome make_matmul(Node& einsum, Rewriter& rewriter) {
  std::string equation = einsum.get<std::string>("equation");
  std::erase(equation, ' ');
  const std::size_t comma = equation.find(',');
  const std::size_t arrow = equation.find("->");
  if (einsum.inputs().size() != 2 || arrow == std::string::npos || comma > arrow) return no_match();
  const auto a = Term::of(equation.substr(0, comma));
  const auto b = Term::of(equation.substr(comma + 1, arrow - comma - 1));
  const auto y = Term::of(equation.substr(arrow + 2));
  if (!a || !b || !y) return no_match();
  const char depth = a->row == y->row ? a->column : a->row;
  const bool batches_align = y->batch.ends_with(a->batch) && y->batch.ends_with(b->batch);
  if (!batches_align || !a->is_over(y->row, depth) || !b->is_over(depth, y->column) ||
      equation.find(depth, arrow) != std::string::npos)
    return declined("the equation is no product of matrices");

  const Facts left = rewriter.facts(einsum.input(0));
  const Facts right = rewriter.facts(einsum.input(1));
  if (!left.shape || !right.shape || !rewriter.facts(einsum.output()).shape) return declined("the ranks are unknown");
  if (!is_floating(left.type) && bit_width(left.type) < 32) return declined("MatMul does not take ", left.type);
  const Dim left_depth = left.shape->rbegin()[a->column == depth ? 0 : 1];
  const Dim right_depth = right.shape->rbegin()[b->column == depth ? 0 : 1];
  if (left_depth != right_depth) return declined("the summed axis may broadcast, which MatMul does not allow");

  Value* x = a->column == depth ? einsum.input(0) : transposed(einsum.input(0), left.shape->size(), rewriter);
  Value* w = b->row == depth ? einsum.input(1) : transposed(einsum.input(1), right.shape->size(), rewriter);
  supersede(einsum.output(), rewriter.op("MatMul", {x, w}), rewriter);
  return applied();
}

}  // namespace

Pass replace_einsum_with_matmul() {
  return {
      .name = "replace_einsum_with_matmul",
      .summary =
          "Turns an Einsum that multiplies two stacks of matrices into MatMul, with a Transpose for an operand that "
          "needs one. The summed axes must be proved equal.",
      .roots = {"Einsum"},
      .rewrite = make_matmul};
}

}  // namespace isonnx::passes
