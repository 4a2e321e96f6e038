#include "compat/types.hpp"

#include "compat/value.hpp"

OrtTypeInfo::OrtTypeInfo(const isonnx::ValueType& declared)
    : type(declared),
      tensor{isonnx::compat::ort_type_of(declared.type), declared.shape},
      map{declared},
      sequence{declared},
      optional{declared} {}

namespace isonnx::compat {
namespace {

using Kind = ValueType::Kind;
using TensorInfo = OrtTensorTypeAndShapeInfo;

ValueType type_of(const Datum& datum) {
  if (datum.is_tensor())
    return ValueType::tensor(datum.type(), {datum.tensor().shape().begin(), datum.tensor().shape().end()});
  if (datum.is_sequence()) return ValueType::sequence(ValueType::tensor(datum.type()));
  if (datum.is_nothing()) return {};
  const ValueType map = ValueType::map(datum.maps().keys().type(), datum.type());
  return datum.maps().is_sequence() ? ValueType::sequence(map) : map;
}

ONNXType ort_kind_of(const ValueType& type) {
  constexpr ONNXType kinds[] = {ONNX_TYPE_UNKNOWN, ONNX_TYPE_TENSOR,       ONNX_TYPE_SEQUENCE, ONNX_TYPE_OPTIONAL,
                                ONNX_TYPE_MAP,     ONNX_TYPE_SPARSETENSOR, ONNX_TYPE_OPAQUE};
  return kinds[static_cast<int>(type.kind)];
}

std::span<const DeclaredDim> dims_of(const TensorInfo& info) {
  return info.shape ? std::span(*info.shape) : std::span<const DeclaredDim>();
}
std::int64_t size_of(const DeclaredDim& dim) { return dim.is_fixed() ? dim.size.value_or(0) : -1; }

constexpr auto give_element = [](const auto& pointer, OrtTypeInfo*& out) {
  const ValueType& container = *required(pointer.pointer);
  out = new OrtTypeInfo(container.element ? *container.element : ValueType());
};

void serve_shapes(OrtApi& api) {
  serve(api.CreateTensorTypeAndShapeInfo, [](TensorInfo*& out) { out = new TensorInfo; });
  serve(api.SetTensorElementType, [](TensorInfo& info, ONNXTensorElementDataType type) { info.type = type; });
  serve(api.SetDimensions, [](TensorInfo& info, const std::int64_t* sizes, std::size_t rank) {
    std::vector<DeclaredDim>& dims = info.shape ? *info.shape : info.shape.emplace();
    dims.resize(list_of(sizes, rank).size());
    for (std::size_t axis = 0; axis < rank; ++axis) dims[axis].size = sizes[axis];
  });
  serve(api.SetSymbolicDimensions, [](TensorInfo& info, const char** names, std::size_t rank) {
    std::vector<DeclaredDim>& dims = info.shape ? *info.shape : info.shape.emplace();
    dims.resize(std::max(dims.size(), rank));
    for (std::size_t axis = 0; axis < rank; ++axis) dims[axis].name = std::string(required(required(names)[axis]));
  });
  serve(api.GetTensorElementType, [](const TensorInfo& info, ONNXTensorElementDataType& out) { out = info.type; });
  serve(api.TensorTypeAndShape_HasShape, [](const TensorInfo& info) { return info.shape.has_value(); });
  serve(api.GetDimensionsCount, [](const TensorInfo& info, std::size_t& out) { out = dims_of(info).size(); });
  serve(api.GetDimensions, [](const TensorInfo& info, std::int64_t* sizes, std::size_t room) {
    for (std::size_t axis = 0; axis < std::min(room, dims_of(info).size()); ++axis)
      required(sizes)[axis] = size_of(dims_of(info)[axis]);
  });
  serve(api.GetSymbolicDimensions, [](const TensorInfo& info, const char** names, std::size_t room) {
    for (std::size_t axis = 0; axis < std::min(room, dims_of(info).size()); ++axis)
      required(names)[axis] = dims_of(info)[axis].name.c_str();
  });
  serve(api.GetTensorShapeElementCount, [](const TensorInfo& info, std::size_t& out) {
    Shape shape;
    for (const DeclaredDim& dim : dims_of(info)) shape.push_back(size_of(dim));
    out = static_cast<std::size_t>(std::ranges::count(shape, -1) > 0 ? -1 : shape.count());
  });
}

void serve_casts(OrtApi& api) {
  serve(api.CastTypeInfoToTensorInfo, [](const OrtTypeInfo& info, const TensorInfo*& out) {
    out = info.type.kind == Kind::tensor || info.type.kind == Kind::sparse_tensor ? &info.tensor : nullptr;
  });
  serve(api.CastTypeInfoToMapTypeInfo, [](const OrtTypeInfo& info, const OrtMapTypeInfo*& out) {
    out = info.type.kind == Kind::map ? &info.map : nullptr;
  });
  serve(api.CastTypeInfoToSequenceTypeInfo, [](const OrtTypeInfo& info, const OrtSequenceTypeInfo*& out) {
    out = info.type.kind == Kind::sequence ? &info.sequence : nullptr;
  });
  serve(api.CastTypeInfoToOptionalTypeInfo, [](const OrtTypeInfo& info, const OrtOptionalTypeInfo*& out) {
    out = info.type.kind == Kind::optional ? &info.optional : nullptr;
  });
  serve(api.GetMapKeyType,
        [](const OrtMapTypeInfo& map, ONNXTensorElementDataType& out) { out = ort_type_of(map.type); });
  serve(api.GetMapValueType, give_element);
  serve(api.GetSequenceElementType, give_element);
  serve(api.GetOptionalContainedTypeInfo, give_element);
}

}  // namespace

void serve_types(OrtApi& api) {
  serve_shapes(api);
  serve_casts(api);
  serve_release(api.ReleaseTypeInfo, api.ReleaseTensorTypeAndShapeInfo, api.ReleaseMapTypeInfo,
                api.ReleaseSequenceTypeInfo);
  serve(api.GetOnnxTypeFromTypeInfo, [](const OrtTypeInfo& info, ONNXType& out) { out = ort_kind_of(info.type); });
  serve(api.GetDenotationFromTypeInfo, [](const OrtTypeInfo& info, const char*& text, std::size_t& length) {
    text = info.type.denotation.c_str();
    length = info.type.denotation.size();
  });
  serve(api.GetTypeInfo, [](const OrtValue& value, OrtTypeInfo*& out) {
    out = value.datum.is_nothing() ? nullptr : new OrtTypeInfo(type_of(value.datum));
  });
  serve(api.GetValueType, [](const OrtValue& value, ONNXType& out) { out = ort_kind_of(type_of(value.datum)); });
  serve(api.GetTensorTypeAndShape, [](const OrtValue& value, TensorInfo*& out) {
    const Shape& shape = value.datum.tensor().shape();
    out = new TensorInfo{ort_type_of(value.datum.type()), std::vector<DeclaredDim>(shape.begin(), shape.end())};
  });
  serve(api.GetTensorElementTypeAndShapeDataReference,
        [](const OrtValue& value, ONNXTensorElementDataType& type, const std::int64_t*& sizes, std::size_t& rank) {
          rank = value.datum.tensor().rank();
          sizes = rank == 0 ? nullptr : value.datum.tensor().shape().begin();
          type = ort_type_of(value.datum.type());
        });
}

}  // namespace isonnx::compat
