// Tensors cross by the buffer protocol, as bare bytes: it has no format for bfloat16 and the narrower types.

#include "python/binding/binding.hpp"

namespace isonnx::python {
namespace {

DataType to_data_type(int number) {
  if (!is_data_type(number)) fail(ErrorCode::invalid_argument, number, " is not an element type");
  return static_cast<DataType>(number);
}

// The tensor has no owner, so a session copies what it would otherwise hand back. Python keeps `array` alive with it.
Tensor view_buffer(nb::handle array, int type) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_C_CONTIGUOUS) != 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&buffer, PyBuffer_Release);
  Shape shape;
  for (int axis = 0; axis < buffer.ndim; ++axis) shape.push_back(buffer.shape[axis]);
  Tensor tensor(to_data_type(type), std::move(shape), buffer.buf);
  if (tensor.type() == DataType::string || std::cmp_not_equal(tensor.byte_size(), buffer.len))
    fail(ErrorCode::invalid_argument, "a buffer of ", buffer.len, " bytes cannot hold ", tensor);
  return tensor;
}

int export_buffer(PyObject* self, Py_buffer* buffer, int flags) {
  Tensor& tensor = *nb::inst_ptr<Tensor>(self);
  const bool is_read_only = !tensor.owner() || tensor.type() == DataType::string;
  return PyBuffer_FillInfo(buffer, self, tensor.mutable_bytes(), static_cast<Py_ssize_t>(tensor.byte_size()),
                           is_read_only, flags);
}

nb::object hand_over(Tensor tensor) {
  return nb::cast(tensor.owner().use_count() == 1 ? std::move(tensor) : tensor.clone());
}

Datum to_datum(nb::handle value) {
  if (value.is_none()) return {};
  if (nb::isinstance<Tensor>(value)) return nb::cast<const Tensor&>(value);
  if (nb::isinstance<Maps>(value)) return nb::cast<const Maps&>(value);
  auto [type, tensors] = nb::cast<std::pair<int, std::vector<Tensor>>>(value);
  return Datum::sequence(to_data_type(type), std::move(tensors));
}

}  // namespace

nb::object to_python(Datum datum) {
  if (datum.is_nothing()) return nb::none();
  if (datum.is_tensor()) return hand_over(std::move(datum.tensor()));
  if (datum.is_maps()) return nb::cast(Maps(datum.maps().keys().clone(), datum.maps().values().clone()));
  const DataType type = datum.type();
  std::vector<Tensor> tensors = datum.tensors();
  datum.reset();
  nb::list list;
  for (Tensor& tensor : tensors) list.append(hand_over(std::move(tensor)));
  return nb::make_tuple(static_cast<int>(type), list);
}

std::vector<NamedDatum> to_named_data(nb::handle pairs) {
  std::vector<NamedDatum> data;
  for (const nb::handle pair : pairs) data.push_back({to_text(nb::object(pair[0])), to_datum(nb::object(pair[1]))});
  return data;
}

nb::list to_python(std::vector<NamedDatum> data) {
  nb::list pairs;
  for (NamedDatum& each : data) pairs.append(nb::make_tuple(to_python(each.name), to_python(std::move(each.datum))));
  return pairs;
}

void bind_tensor(nb::module_& module) {
  static PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(export_buffer)}, {0, nullptr}};
  nb::class_<Tensor>(module, "Tensor", nb::type_slots(slots))
      .def_static("view", view_buffer, nb::keep_alive<0, 1>())
      .def_static("of_strings",
                  [](nb::handle texts, const std::vector<std::int64_t>& shape) {
                    return Tensor::strings(to_texts(texts), shape);
                  })
      .def_prop_ro("type", [](const Tensor& tensor) { return static_cast<int>(tensor.type()); })
      .def_prop_ro("shape",
                   [](const Tensor& tensor) { return std::vector(tensor.shape().begin(), tensor.shape().end()); })
      .def("strings", [](const Tensor& tensor) {
        nb::list texts;
        for (const std::string_view text : tensor.values<std::string_view>()) texts.append(to_python(text));
        return texts;
      });

  nb::class_<Maps>(module, "Maps")
      .def("__init__",
           [](Maps* self, const Tensor& keys, const Tensor& values) { new (self) Maps(keys.clone(), values.clone()); })
      .def_prop_ro("keys", &Maps::keys, nb::rv_policy::copy)
      .def_prop_ro("values", &Maps::values, nb::rv_policy::copy);
}

}  // namespace isonnx::python
