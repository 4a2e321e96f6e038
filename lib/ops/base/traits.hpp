#pragma once

#include <isonnx/operator.hpp>

#include "lib/ops/base/formula_context.hpp"

namespace isonnx::kernels {
class PackedWeights;
}

namespace isonnx::ops {

struct MatMulViews;
struct Source;
struct WeightView;

/// What an operator over [N, C, spatial axes...] makes of [N, spatial axes..., C].
enum class ChannelsLast : std::uint8_t {
  impossible,
  /// It carries such a stretch of the graph on.
  possible,
  /// It starts one if a later operator would, too.
  preferred_in_company,
  /// It starts one.
  preferred,
};

constexpr ChannelsLast possible_if(bool holds) { return holds ? ChannelsLast::possible : ChannelsLast::impossible; }

/// How a node is to change when the inputs that it moves or measures are transposed.
struct AxisEdit {
  /// These take the place of any of the same names.
  Attributes attributes{};
  /// With these, it is written anew in the newest opset, without attributes, and they follow its first input.
  std::optional<std::vector<Shape>> lists{};
  /// Its outputs then are these transposes of what they were.
  Shape output_perm{};
  /// Or else its one output is a list, of which these elements are what it was.
  std::optional<Shape> picks{};
};

/// Where axes of a value, which may count from the end, lie in its transpose by `perm`.
Shape moved_axes(const Shape& axes, const Shape& perm);

/// An output that is an input with more behind it along one axis.
struct CachePorts {
  std::size_t input;
  std::size_t output;
  std::int64_t axis;
};

/// Which kernels make an operator's float32 result block by block, so that a step can fuse it.
enum class SourceKind : std::uint8_t {
  none,
  /// Of floats or integers. A formula can finish each block.
  product,
  /// The same, and it can run in bands once it is channels-last.
  convolution,
  /// It can run in bands, but takes no formula.
  pool,
};

/// What one of the library's operators offers beyond `Operator`, so that it is fused, laid out or packed with the same
/// bits. By default it offers nothing. The traits that do not depend on a node stand in `OperatorDefinition`.
class Traits {
 public:
  static const Traits& none();
  /// Those of any operator.
  static const Traits& of(const Operator& op);
  static Traits& of(Operator& op) { return const_cast<Traits&>(of(std::as_const(op))); }

  /// Writes output 0 as a float32 formula whose inputs broadcast as in NumPy; nothing where these parameters have none.
  /// A bool is 1 or 0 there. A reduction of the last axis that keeps that axis gives its one value per row. Where the
  /// inputs and the output are float32, the formula runs in place of `compute`.
  virtual std::optional<Term> express(const FormulaContext& /*f*/) const { return std::nullopt; }
  /// Whether that input must have one element, where a formula would let it broadcast.
  virtual bool takes_scalar(std::size_t /*index*/) const { return false; }
  /// Whether its constructor has read that input from a constant, so that its formula takes no term for it.
  virtual bool has_read(std::size_t /*index*/) const { return false; }

  /// Whether each output element comes from the same place in inputs that broadcast, so that it runs in any layout.
  /// An operator with an elementwise formula need not say so.
  virtual bool ignores_axes(const InferContext& /*context*/) const { return false; }
  /// For an operator that names axes: how `node`, its own, names them for transposed inputs. Nothing if it cannot.
  virtual std::optional<AxisEdit> follow_transpose(const Node& /*node*/, const Shape& /*perm*/) const {
    return std::nullopt;
  }
  /// It is asked only where input 0 is float32 and output 0 is the only output.
  virtual ChannelsLast channels_last(const InferContext& /*context*/) const { return ChannelsLast::impossible; }
  /// As `Operator::compute`, with input 0 and output 0 (and its shape) channels-last. Other inputs are as they were.
  virtual void compute_channels_last(ComputeContext& /*context*/) const {}

  virtual std::vector<CachePorts> caches() const { return {}; }
  /// From now on those inputs and outputs have that axis first, and it extends them with `append_rows`.
  virtual void grow_caches_in_place() {}
  /// Whether they may then be bundles, with a cache of its own length for each sample.
  virtual bool takes_bundled_caches() const { return false; }

  virtual SourceKind source_kind() const { return SourceKind::none; }
  /// The kernel and its geometry for a float32 output that is not empty; null where `compute` has to run. It reads the
  /// inputs' types and shapes alone.
  virtual std::unique_ptr<Source> source(const ComputeContext& context, bool is_channels_last) const;
  /// Null unless it is a MatMul.
  virtual const MatMulViews* matmul_views() const { return nullptr; }

  /// Whether it multiplies by a float32 input 1 of this shape, which is not empty and not yet checked; and if so, how.
  virtual bool view_weights(const Shape& /*shape*/, WeightView& /*view*/) const { return false; }
  /// Takes those weights, packed. From now on it reads only that input's shape.
  virtual void adopt(const kernels::PackedWeights& /*weights*/) {}

 protected:
  ~Traits() = default;
};

class OperatorWithTraits : public Operator, public Traits {
  const Traits* traits() const final { return this; }
};

}  // namespace isonnx::ops
