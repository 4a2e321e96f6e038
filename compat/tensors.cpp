#include <isonnx/options.hpp>
#include <numeric>

#include "compat/memory.hpp"
#include "compat/value.hpp"

OrtValue::OrtValue(isonnx::Datum contents) : datum(std::move(contents)) {
  if (!datum.is_tensor()) return;
  isonnx::Tensor& tensor = datum.tensor();
  if (isonnx::compat::element_type_of(isonnx::compat::ort_type_of(tensor.type())) == isonnx::DataType::string) {
    const auto given = tensor.values<std::string_view>();
    texts = std::make_shared<Texts>();
    texts->strings.assign(given.begin(), given.end());
    texts->views.assign(texts->strings.begin(), texts->strings.end());
    tensor = {tensor.type(), tensor.shape(), std::as_const(texts->views).data(), texts};
  } else if (!tensor.is_writable()) {
    tensor = tensor.clone();
  }
}

namespace isonnx::compat {
namespace {

Shape shape_of(const std::int64_t* sizes, std::size_t rank) {
  Shape shape;
  for (const std::int64_t size : list_of(sizes, rank)) shape.push_back(size);
  if (std::ranges::any_of(shape, [](std::int64_t size) { return size < 0; }))
    fail(ErrorCode::invalid_argument, "a tensor cannot have the shape ", shape);
  return shape;
}

std::shared_ptr<const void> freed_by(OrtAllocator& allocator, void* block) {
  return {block, [&allocator](void* held) { allocator.Free(&allocator, held); }};
}

Tensor view_of(void* data, std::size_t bytes, const Shape& shape, DataType type) {
  if (type == DataType::string) fail(ErrorCode::invalid_argument, "a tensor of strings cannot use the caller's memory");
  const std::size_t needed = Tensor::byte_size(type, shape);
  if (bytes < needed)
    fail(ErrorCode::invalid_argument, "a tensor of ", type, shape, " takes ", needed, " bytes, and the buffer has ",
         bytes);
  return {type, shape, needed > 0 ? required(data) : data};
}

void* elements_of(const OrtValue& value) {
  if (value.texts) fail(ErrorCode::invalid_argument, "the elements of a tensor of strings are reached one by one");
  return Tensor(value.datum.tensor()).mutable_bytes();
}

void serve_tensor_makers(OrtApi& api) {
  using Type = ONNXTensorElementDataType;
  serve(api.CreateTensorAsOrtValue,
        [](OrtAllocator& allocator, const std::int64_t* sizes, std::size_t rank, Type type, OrtValue*& out) {
          const DataType element = element_type_of(type);
          const Shape shape = shape_of(sizes, rank);
          const std::size_t bytes = Tensor::byte_size(element, shape);
          if (bytes > memory_budget({}))
            fail(ErrorCode::limit_exceeded, "out of memory for a tensor of ", element, shape);
          if (is_our_allocator(allocator) || element == DataType::string || bytes == 0)
            return void(out = new OrtValue(Tensor::zeros(element, shape)));
          void* block = allocate_with(allocator, bytes);
          out = new OrtValue(Tensor(element, shape, block, freed_by(allocator, block)));
        });
  serve(api.CreateTensorWithDataAsOrtValue,
        [](auto /*info*/, void* data, std::size_t bytes, const std::int64_t* sizes, std::size_t rank, Type type,
           OrtValue*& out) { out = new OrtValue(view_of(data, bytes, shape_of(sizes, rank), element_type_of(type))); });
  serve(api.CreateTensorWithDataAndDeleterAsOrtValue,
        [](OrtAllocator& deleter, void* data, std::size_t bytes, const std::int64_t* sizes, std::size_t rank, Type type,
           OrtValue*& out) {
          const Tensor view = view_of(data, bytes, shape_of(sizes, rank), element_type_of(type));
          out = new OrtValue(Tensor(view.type(), view.shape(), data, freed_by(deleter, data)));
        });
}

}  // namespace

DataType element_type_of(ONNXTensorElementDataType type) {
  if (type < ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT || type > ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E5M2FNUZ)
    fail(ErrorCode::unsupported, "tensors of the element type ", static_cast<int>(type), " do not cross the C ABI");
  return static_cast<DataType>(type);
}

// The numbers are ONNX's up to float4. ONNX Runtime then skips float8e8m0.
ONNXTensorElementDataType ort_type_of(DataType type) {
  if (type == DataType::uint2) return ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2;
  if (type == DataType::int2) return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT2;
  return static_cast<ONNXTensorElementDataType>(type <= DataType::float4e2m1 ? type : DataType::undefined);
}

void serve_tensors(OrtApi& api) {
  serve_tensor_makers(api);
  serve_release(api.ReleaseValue);
  serve(api.IsTensor, [](const OrtValue& value, int& out) { out = value.datum.is_tensor(); });
  serve(api.IsSparseTensor, [](auto /*value*/, int& out) { out = 0; });
  serve(api.HasValue, [](const OrtValue& value, int& out) { out = !value.datum.is_nothing(); });
  serve(api.GetTensorMutableData, [](const OrtValue& value, void*& out) { out = elements_of(value); });
  serve(api.GetTensorData, [](const OrtValue& value, const void*& out) { out = elements_of(value); });
  serve(api.GetTensorSizeInBytes, [](const OrtValue& value, std::size_t& out) {
    if (value.texts) fail(ErrorCode::invalid_argument, "a tensor of strings has no size in bytes");
    out = value.datum.tensor().byte_size();
  });
  serve(api.GetTensorMemoryInfo, [](auto /*value*/, const OrtMemoryInfo*& out) { out = &cpu_memory(); });
  serve(api.TensorAt, [](const OrtValue& value, const std::int64_t* place, std::size_t rank, void*& out) {
    const Shape& shape = value.datum.tensor().shape();
    const Shape index = shape_of(place, rank);
    if (!std::ranges::equal(index, shape, std::less()))
      fail(ErrorCode::invalid_argument, "the index ", index, " is out of range for the shape ", shape);
    const std::int64_t offset =
        std::inner_product(index.begin(), index.end(), shape.strides().begin(), std::int64_t{0});
    out = static_cast<std::byte*>(elements_of(value)) +
          static_cast<std::size_t>(offset) * element_size(value.datum.type());
  });
}

}  // namespace isonnx::compat
