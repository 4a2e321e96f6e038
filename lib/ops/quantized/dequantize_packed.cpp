#include <algorithm>

#include "lib/ops/catalog.hpp"
#include "lib/ops/math/cast.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"
#include "lib/ops/quantized/gguf_formats.hpp"

namespace isonnx::ops {
namespace {

class DequantizePacked : public Operator {
 public:
  explicit DequantizePacked(const Node& node)
      : format_(find_gguf_format(node.get<std::string>("format"))),
        shape_(node.get<Attribute::Ints>("shape")),
        type_(type_attribute(node, "output_dtype", DataType::float32)) {
    require_valid(format_ != nullptr, "there is no format '", node.get<std::string>("format"), "'");
    require_valid(is_real_type(type_), "attribute 'output_dtype' cannot be ", type_);
    require_valid(!shape_.empty() && std::ranges::min(shape_) >= 0 && shape_.back() % format_->elements == 0,
                  "attribute 'shape' must hold sizes, and end in a multiple of ", format_->elements, ", got ", shape_);
    if (!format_->element) fail(ErrorCode::unsupported, "the format '", format_->name, "' is not supported");
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, {DataType::uint8});
    require_rank(context, 0, 1);
    const Dims shape = to_dims(shape_);
    if (context.has_shape(0))
      unify(context.shape(0)[0], floor_div(product(shape), format_->elements) * format_->bytes,
            "the input's bytes and those that the shape takes");
    context.set_output(0, type_, shape);
  }

  void compute(ComputeContext& context) const override {
    Tensor values = type_ == DataType::float32 ? context.output() : context.allocate(DataType::float32, shape_);
    context.parallel_for(values.count() / format_->elements, 20 * format_->elements, [&](int64_t begin, int64_t end) {
      float* next = values.mutable_data<float>() + begin * format_->elements;
      for (int64_t block = begin; block < end; ++block) {
        const std::uint8_t* bytes = context.input(0).data<std::uint8_t>() + block * format_->bytes;
        for (int i = 0; i < format_->elements; ++i) *next++ = format_->element(bytes, i);
      }
    });
    set_converted_output(context, values);
  }

 private:
  const GgufFormat* format_;
  Shape shape_;
  DataType type_;
};

}  // namespace

void define_dequantize_packed(OperatorRegistry& registry) {
  registry.add<DequantizePacked>({.name = "DequantizePacked", .since = 29});
}

}  // namespace isonnx::ops
