// Operators that look each element up in a list of categories.

#include <cmath>
#include <numeric>

#include "lib/ops/catalog.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/ml/key_index.hpp"
#include "lib/ops/ml/scores.hpp"

namespace isonnx::ops {
namespace {

// The value for a key that is not listed.
Tensor read_default(const Node& node, DataType type) {
  const bool has_floats = node.op_type == "LabelEncoder" && node.opset >= 2;
  const auto text = node.get<std::string>("default_string", "_Unused");
  const int64_t integer = node.get<int64_t>("default_int64", -1);
  const float real = has_floats ? node.get<float>("default_float", -0.0F) : 0;
  if (const Tensor given = has_floats && node.opset >= 4 ? node.get<Tensor>("default_tensor", {}) : Tensor()) {
    require_valid(given.type() == type && given.count() == 1, "attribute 'default_tensor' must be one ", type, ", got ",
                  given);
    return given;
  }
  switch (type) {
    case DataType::string: return Tensor::strings({text}, {});
    case DataType::float32: return Tensor::scalar(real);
    case DataType::float64: return Tensor::scalar(double{real});
    case DataType::int16: return Tensor::scalar(static_cast<std::int16_t>(integer));
    case DataType::int32: return Tensor::scalar(static_cast<std::int32_t>(integer));
    case DataType::int64: return Tensor::scalar(integer);
    default: fail(ErrorCode::invalid_model, "the values cannot be of type ", type);
  }
}

// LabelEncoder and CategoryMapper. The latter, and the former at opset 1, translate either way, by the input's type.
class Translation : public Operator {
 public:
  explicit Translation(const Node& node) {
    if (node.op_type == "CategoryMapper") {
      add_both_ways(node, required_list_of(node, {"cats_strings"}), required_list_of(node, {"cats_int64s"}));
    } else if (node.opset < 2) {
      const Tensor classes = required_list_of(node, {"classes_strings"});
      Attribute::Ints positions(static_cast<size_t>(classes.count()));
      std::iota(positions.begin(), positions.end(), 0);
      add_both_ways(node, classes, Tensor::of(positions));
    } else if (node.opset < 4) {
      add(node, required_list_of(node, {"keys_strings", "keys_int64s", "keys_floats"}),
          required_list_of(node, {"values_strings", "values_int64s", "values_floats"}));
    } else {
      add(node, required_list_of(node, {"keys_strings", "keys_int64s", "keys_floats", "keys_tensor"}),
          required_list_of(node, {"values_strings", "values_int64s", "values_floats", "values_tensor"}));
    }
  }

  void infer(InferContext& context) const override {
    const bool is_open = context.type(0) == DataType::undefined;
    const DataType type = !is_open              ? table_for(context.type(0)).values.type()
                          : tables_.size() == 1 ? tables_[0].values.type()
                                                : DataType::undefined;
    context.set_output(0, type, context.input(0).shape);
  }

  void compute(ComputeContext& context) const override {
    const Table& table = table_for(context.input(0).type());
    const Tensor positions = table.index.find(context, context.input(0));
    pick_elements(table.values, positions.values<int64_t>(), context.output());
  }

 private:
  struct Table {
    KeyIndex index;
    // With the default at the end.
    Tensor values;
  };

  void add(const Node& node, const Tensor& keys, const Tensor& values) {
    require_valid(keys.count() == values.count(), "there are ", keys.count(), " keys, but ", values.count(), " values");
    const Tensor fallback = read_default(node, values.type());
    Tensor all = Tensor::allocate(values.type(), {values.count() + 1});
    std::byte* end = std::copy_n(values.bytes(), values.byte_size(), all.mutable_bytes());
    std::copy_n(fallback.bytes(), fallback.byte_size(), end);
    tables_.push_back({KeyIndex(keys), all.clone()});
  }

  void add_both_ways(const Node& node, const Tensor& texts, const Tensor& numbers) {
    add(node, texts, numbers);
    add(node, numbers, texts);
  }

  const Table& table_for(DataType type) const {
    for (const Table& table : tables_)
      if (table.index.keys().type() == type) return table;
    fail(ErrorCode::invalid_input, "the input must be of the keys' type, ", tables_[0].index.keys().type(),
         tables_.size() > 1 ? " or int64" : "", ", got ", type);
  }

  std::vector<Table> tables_;
};

class OneHotEncoder : public Operator {
 public:
  explicit OneHotEncoder(const Node& node)
      : categories_(required_list_of(node, {"cats_int64s", "cats_strings"})),
        allows_unknown_(node.get<int64_t>("zeros", 1) != 0) {}

  void infer(InferContext& context) const override {
    if (categories_.keys().type() == DataType::string) {
      require_type(context, 0, {DataType::string});
    } else {
      require_features(context);
    }
    std::optional<Dims> shape = context.input(0).shape;
    if (shape) shape->push_back(categories_.keys().count());
    context.set_output(0, DataType::float32, std::move(shape));
  }

  void compute(ComputeContext& context) const override {
    const int64_t width = categories_.keys().count();
    const Tensor input = converted(context, context.input(0), categories_.keys().type());
    const Tensor positions = categories_.find(context, input);
    float* rows = context.output().mutable_data<float>();
    std::fill_n(rows, context.output().count(), 0.0F);
    for (int64_t i = 0; i < input.count(); ++i) {
      if (const int64_t position = positions.data<int64_t>()[i]; position < width && !is_missing(context.input(0), i)) {
        rows[i * width + position] = 1;
      } else {
        require(allows_unknown_, "element ", i, " of the input is in no category, and 'zeros' is 0");
      }
    }
  }

 private:
  // A NaN converts to 0, but is not of that category.
  static bool is_missing(const Tensor& input, int64_t i) {
    if (input.type() == DataType::float32) return std::isnan(input.data<float>()[i]);
    return input.type() == DataType::float64 && std::isnan(input.data<double>()[i]);
  }

  KeyIndex categories_;
  bool allows_unknown_;
};

}  // namespace

void define_encoders(OperatorRegistry& registry) {
  registry.add<Translation>({.name = "CategoryMapper", .domain = ml_domain});
  registry.add<Translation>({.name = "LabelEncoder", .domain = ml_domain});
  registry.add<OneHotEncoder>({.name = "OneHotEncoder", .domain = ml_domain});
}

}  // namespace isonnx::ops
