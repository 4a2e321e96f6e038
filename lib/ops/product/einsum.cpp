#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "kernels/movement/strided_copy.hpp"
#include "lib/ops/base/arguments.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"
#include "lib/ops/product/product.hpp"
#include "lib/ops/reduce/lines.hpp"

namespace isonnx::ops {
namespace {

// A label for each axis. A letter's is its code; the axes under an ellipsis count back from -1, as they broadcast.
using Labels = Shape;

constexpr char ellipsis = '.';

bool contains(const Labels& labels, int64_t label) { return std::ranges::find(labels, label) != labels.end(); }

// The labels that satisfy `keeps`, each once.
template <class Predicate>
Labels filtered(const Labels& labels, const Predicate& keeps) {
  Labels result;
  for (const int64_t label : labels)
    if (keeps(label) && !contains(result, label)) result.push_back(label);
  return result;
}

Labels joined(Labels a, const Labels& b, const Labels& c = {}) {
  a.append(b);
  a.append(c);
  return a;
}

// Checks the subscripts of one operand or of the result, and shortens their ellipsis to one character.
std::string parse_term(std::string term) {
  const size_t dots = term.find("...");
  if (dots != std::string::npos) term.erase(dots, 2);
  for (size_t i = 0; i < term.size(); ++i)
    require_valid(i == dots || (term[i] >= 'a' && term[i] <= 'z') || (term[i] >= 'A' && term[i] <= 'Z'),
                  "a term of the equation may hold only letters and one '...'");
  return term;
}

size_t letter_count(const std::string& term) { return term.size() - (term.find(ellipsis) != std::string::npos); }

Labels labels_of(const std::string& term, size_t ellipsis_rank) {
  Labels labels;
  for (const char letter : term) {
    if (letter != ellipsis) labels.push_back(letter);
    for (size_t back = letter == ellipsis ? ellipsis_rank : 0; back > 0; --back)
      labels.push_back(-static_cast<int64_t>(back));
  }
  return labels;
}

// A tensor whose axes have names. Axes of one name are read along their diagonal.
struct Operand {
  Tensor tensor;
  Labels labels;

  Shape sizes(const Labels& wanted) const {
    Shape shape;
    for (const int64_t label : wanted)
      shape.push_back(tensor.shape()[std::ranges::find(labels, label) - labels.begin()]);
    return shape;
  }
  int64_t count(const Labels& wanted) const { return sizes(wanted).count(); }

  // The tensor with these axes, which are all of its own, each once.
  Tensor arranged(const ComputeContext& context, const Labels& wanted) const {
    if (wanted == labels) return tensor;
    Tensor result = context.allocate(tensor.type(), sizes(wanted));
    if (result.count() == 0) return result;
    const Shape own_strides = tensor.shape().strides();
    Shape strides = Shape::filled(wanted.size(), 0);
    for (size_t axis = 0; axis < labels.size(); ++axis)
      if (tensor.shape()[axis] > 1)
        strides[std::ranges::find(wanted, labels[axis]) - wanted.begin()] += own_strides[axis];
    kernels::strided_copy(device_of(context), tensor.bytes(), strides, result.mutable_bytes(),
                          element_size(tensor.type()), result.shape());
    return result;
  }
};

// Axes of size 1 need no name: they broadcast, and summing over one changes nothing.
Operand without_unit_axes(const Tensor& tensor, const Labels& labels) {
  Shape shape;
  Labels kept;
  for (size_t axis = 0; axis < labels.size(); ++axis) {
    if (tensor.shape()[axis] == 1) continue;
    shape.push_back(tensor.shape()[axis]);
    kept.push_back(labels[axis]);
  }
  return {tensor.reshaped(shape), kept};
}

// Sums over the axes that are not `needed`.
Operand summed(const ComputeContext& context, const Operand& x, const Labels& needed) {
  const Labels kept = filtered(x.labels, [&](int64_t label) { return contains(needed, label); });
  const Labels dropped = filtered(x.labels, [&](int64_t label) { return !contains(needed, label); });
  if (dropped.empty()) return x;
  const Tensor rows = x.arranged(context, joined(kept, dropped)).reshaped({x.count(kept), x.count(dropped)});
  Tensor sums = context.allocate(rows.type(), x.sizes(kept));
  reduce_lines(context, Reduction::sum, rows, lines_over(rows.shape(), 1, 2), sums);
  return {sums, kept};
}

// One MatMul, which sums over the shared axes that are not `needed`.
Operand contracted(const ComputeContext& context, const Operand& a, const Operand& b, const Labels& needed) {
  const Labels shared = filtered(a.labels, [&](int64_t label) { return contains(b.labels, label); });
  const Labels batch = filtered(shared, [&](int64_t label) { return contains(needed, label); });
  const Labels depth = filtered(shared, [&](int64_t label) { return !contains(needed, label); });
  const Labels rows = filtered(a.labels, [&](int64_t label) { return !contains(shared, label); });
  const Labels columns = filtered(b.labels, [&](int64_t label) { return !contains(shared, label); });
  const auto matrices = [&](const Operand& x, const Labels& down, const Labels& across) {
    return x.arranged(context, joined(batch, down, across)).reshaped({x.count(batch), x.count(down), x.count(across)});
  };
  const Tensor product = multiplied(context, matrices(a, rows, depth), matrices(b, depth, columns));
  return {product.reshaped(joined(a.sizes(batch), a.sizes(rows), b.sizes(columns))), joined(batch, rows, columns)};
}

class Einsum : public Operator {
 public:
  explicit Einsum(const Node& node) {
    std::string equation = node.get<std::string>("equation");
    std::erase(equation, ' ');
    const size_t arrow = equation.find("->");
    const std::string left = equation.substr(0, arrow);
    for (size_t begin = 0, end = 0; end != std::string::npos; begin = end + 1) {
      end = left.find(',', begin);
      terms_.push_back(parse_term(left.substr(begin, end - begin)));
    }
    require_valid(terms_.size() == node.inputs().size(), "the equation has ", terms_.size(),
                  " operands, but there are ", node.inputs().size(), " inputs");

    std::map<char, size_t> uses;
    for (const std::string& term : terms_)
      for (const char letter : term) ++uses[letter];
    if (arrow == std::string::npos) {
      result_ = ellipsis;
      for (const auto& [letter, count] : uses)
        if (letter != ellipsis && count == 1) result_ += letter;
      return;
    }
    result_ = parse_term(equation.substr(arrow + 2));
    for (const char letter : result_)
      require_valid(letter == ellipsis || uses.erase(letter) == 1, "the result's '", letter,
                    "' must come from an operand, and only once");
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, is_arithmetic_type);
    context.set_output(0, common_type(context));
    if (!context.has_shapes()) return;
    std::map<int64_t, Dim> sizes;
    size_t ellipsis_rank = 0;
    for (size_t i = 0; i < terms_.size(); ++i) {
      const Dims& shape = context.shape(i);
      const Labels labels = operand_labels(i, shape.size(), ellipsis_rank);
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        unify(shape[axis], shape[std::ranges::find(labels, labels[axis]) - labels.begin()], "the sizes of a diagonal");
        Dim& size = sizes.try_emplace(labels[axis], 1).first->second;
        const std::optional<Dim> both = broadcast(size, shape[axis]);
        require(both.has_value(), "axis ", axis, " of input ", i, " must have size ", size, ", got shape ", shape);
        size = *both;
      }
    }
    Dims output;
    for (const int64_t label : labels_of(result_, ellipsis_rank)) output.push_back(sizes[label]);
    context.set_output(0, common_type(context), std::move(output));
  }

  void compute(ComputeContext& context) const override {
    // MatMul takes no narrow integers. Sums and products that wrap round keep their low bits in a wider type.
    const DataType type = context.input(0).type();
    const bool is_narrow = element_size(type) < 4;
    std::vector<Operand> operands;
    std::map<int64_t, size_t> last_use;
    size_t ellipsis_rank = 0;
    for (size_t i = 0; i < terms_.size(); ++i) {
      const Tensor x = is_narrow ? converted(context, context.input(i), DataType::int32) : context.input(i);
      operands.push_back(without_unit_axes(x, operand_labels(i, x.rank(), ellipsis_rank)));
      for (const int64_t label : operands[i].labels) last_use[label] = i;
    }
    const Labels result =
        filtered(labels_of(result_, ellipsis_rank), [&](int64_t label) { return last_use.contains(label); });
    const auto needed_after = [&](size_t operand) {
      Labels needed = result;
      for (const auto& [label, last] : last_use)
        if (last > operand) needed.push_back(label);
      return needed;
    };

    Operand total = summed(context, operands[0], needed_after(0));
    for (size_t i = 1; i < operands.size(); ++i) {
      context.host().check_cancelled();
      const Labels needed = needed_after(i);
      total = contracted(context, total, summed(context, operands[i], joined(needed, total.labels)), needed);
    }
    const Tensor y = total.arranged(context, result).reshaped(context.output_shape());
    context.set_output(0, converted(context, y, type));
  }

 private:
  // Also raises `ellipsis_rank` to the number of axes under this operand's ellipsis.
  Labels operand_labels(size_t index, size_t rank, size_t& ellipsis_rank) const {
    const std::string& term = terms_[index];
    const size_t letters = letter_count(term);
    require(letters < term.size() ? rank >= letters : rank == letters, "the equation names ", letters,
            " axes of input ", index, ", which has ", rank);
    ellipsis_rank = std::max(ellipsis_rank, rank - letters);
    return labels_of(term, rank - letters);
  }

  std::vector<std::string> terms_;
  std::string result_;
};

}  // namespace

void define_einsum(OperatorRegistry& registry) {
  registry.add<Einsum>({.name = "Einsum", .since = 12, .inputs = {1, Arity::any}, .widens_halves = true});
}

}  // namespace isonnx::ops
