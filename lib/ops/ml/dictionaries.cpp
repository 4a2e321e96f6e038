// Operators between tensors and maps.

#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/base/keyword.hpp"
#include "lib/ops/base/own_text.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/ml/key_index.hpp"
#include "lib/ops/ml/scores.hpp"

namespace isonnx::ops {
namespace {

void require_map(const InferContext& context, DataType key_type) {
  const Facts& facts = context.input(0);
  require(facts.type == DataType::undefined && !facts.is_sequence, "the input must be a map, got a ",
          facts.is_sequence ? "sequence" : "tensor");
  require(facts.key_type == DataType::undefined || facts.key_type == key_type, "the map's keys must be of type ",
          key_type, ", got ", facts.key_type);
}

const Maps& map_input(const ComputeContext& context, DataType key_type) {
  const Maps& map = context.datum(0).maps();
  require(!map.is_sequence() && map.keys().type() == key_type, "expected a map with ", key_type, " keys, got ", map);
  return map;
}

// A row of `width` elements that holds each value at its position, if that is in the row, and `blank` elsewhere.
Tensor scattered_row(const ComputeContext& context, const Tensor& values, std::span<const int64_t> positions,
                     int64_t width, const Tensor& blank) {
  Tensor row = context.allocate(values.type(), {1, width});
  dispatch_size(values.type(), [&]<class T>() {
    std::fill_n(row.mutable_data<T>(), width, *blank.data<T>());
    for (size_t i = 0; i < positions.size(); ++i)
      if (positions[i] < width) row.mutable_data<T>()[positions[i]] = values.data<T>()[i];
  });
  return with_own_text(context.host(), row);
}

class CastMap : public Operator {
 public:
  explicit CastMap(const Node& node)
      : type_(targets[read_keyword<size_t>(node, "cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"})]),
        is_sparse_(read_keyword<size_t>(node, "map_form", {"DENSE", "SPARSE"}) == 1),
        width_(node.get<int64_t>("max_map", 1)) {
    require_valid(!is_sparse_ || width_ > 0, "attribute 'max_map' must be positive, got ", width_);
  }

  void infer(InferContext& context) const override {
    require_map(context, DataType::int64);
    context.set_output(0, type_, Dims{1, is_sparse_ ? Dim(width_) : Dim()});
  }

  void compute(ComputeContext& context) const override {
    const Maps& map = map_input(context, DataType::int64);
    const Tensor values = cast(context, map.values());
    if (!is_sparse_) return context.set_output(0, values.reshaped({1, values.count()}));
    const std::span<const int64_t> keys = map.keys().values<int64_t>();
    if (!keys.empty()) require(keys.front() >= 0, "a key cannot be negative, got ", keys.front());
    const Tensor zero = type_ == DataType::string ? Tensor::strings({"0"}, {}) : Tensor::zeros(type_, {});
    context.set_output(0, scattered_row(context, values, keys, width_, zero));
  }

 private:
  static constexpr DataType targets[] = {DataType::float32, DataType::string, DataType::int64};

  Tensor cast(const ComputeContext& context, const Tensor& values) const {
    if (values.type() != DataType::float32 && values.type() != DataType::string) reject_type(values.type());
    if (values.type() == type_) return values;
    if (type_ == DataType::string) return with_own_text(context.host(), numbers_to_strings(context, values));
    if (values.type() != DataType::string) return converted(context, values, type_);
    Tensor numbers = context.allocate(type_, values.shape());
    strings_to_numbers(context, values, numbers, {});
    return numbers;
  }

  DataType type_;
  bool is_sparse_;
  int64_t width_;
};

// Keys that the vocabulary lacks are passed over.
class DictVectorizer : public Operator {
 public:
  explicit DictVectorizer(const Node& node)
      : vocabulary_(required_list_of(node, {"int64_vocabulary", "string_vocabulary"})) {}

  void infer(InferContext& context) const override {
    require_map(context, vocabulary_.keys().type());
    context.set_output(0, context.input(0).mapped_type, Dims{1, vocabulary_.keys().count()});
  }

  void compute(ComputeContext& context) const override {
    const Maps& map = map_input(context, vocabulary_.keys().type());
    const Tensor positions = vocabulary_.find(context, map.keys());
    Tensor row = scattered_row(context, map.values(), positions.values<int64_t>(), vocabulary_.keys().count(),
                               Tensor::zeros(map.values().type(), {}));
    if (vocabulary_.has_repeats())
      pick_elements(row, vocabulary_.find(context, vocabulary_.keys()).values<int64_t>(), row);
    context.set_output(0, std::move(row));
  }

 private:
  KeyIndex vocabulary_;
};

class ZipMap : public Operator {
 public:
  explicit ZipMap(const Node& node) : labels_(required_list_of(node, {"classlabels_int64s", "classlabels_strings"})) {}

  void infer(InferContext& context) const override {
    require_type(context, 0, {DataType::float32});
    infer_rows(context, labels_.count());
    context.set_output(0, {.is_sequence = true, .key_type = labels_.type(), .mapped_type = DataType::float32});
  }

  void compute(ComputeContext& context) const override {
    const Tensor& scores = context.input(0);
    const bool is_row = scores.rank() == 1;
    require(scores.type() == DataType::float32 && (is_row || scores.rank() == 2) &&
                scores.shape().back() == labels_.count(),
            "expected rows of ", labels_.count(), " float32 scores, got ", scores);
    context.set_output(0, Maps(labels_, is_row ? scores.reshaped({1, scores.count()}) : scores));
  }

 private:
  Tensor labels_;
};

}  // namespace

void define_dictionaries(OperatorRegistry& registry) {
  registry.add<CastMap>({.name = "CastMap", .domain = ml_domain, .is_dynamic = true});
  registry.add<DictVectorizer>({.name = "DictVectorizer", .domain = ml_domain, .is_dynamic = true});
  registry.add<ZipMap>({.name = "ZipMap", .domain = ml_domain, .is_dynamic = true});
}

}  // namespace isonnx::ops
