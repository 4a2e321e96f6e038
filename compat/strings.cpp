// Tensors of strings.

#include "compat/value.hpp"

namespace isonnx::compat {
namespace {

OrtValue::Texts& texts_of(const OrtValue& value) {
  if (!value.texts) fail(ErrorCode::invalid_argument, "expected a tensor of strings, got ", value.datum);
  return *value.texts;
}

OrtValue::Texts& texts_with_index(const OrtValue& value, std::size_t index) {
  if (index >= texts_of(value).views.size())
    fail(ErrorCode::invalid_argument, "the index ", index, " is out of range for ", value.datum);
  return texts_of(value);
}

OrtValue::Texts& texts_with_count(const OrtValue& value, std::size_t count) {
  if (count != texts_of(value).views.size())
    fail(ErrorCode::invalid_argument, "the count ", count, " does not fit ", value.datum);
  return texts_of(value);
}

std::size_t total_length(std::span<const std::string_view> texts) {
  std::size_t length = 0;
  for (const std::string_view text : texts) length += text.size();
  return length;
}

void copy_texts(std::span<const std::string_view> texts, void* buffer, std::size_t room) {
  if (room < total_length(texts))
    fail(ErrorCode::invalid_argument, "the text takes ", total_length(texts), " bytes, and the buffer has ", room);
  char* end = list_of(static_cast<char*>(buffer), total_length(texts)).data();
  for (const std::string_view text : texts) end = std::ranges::copy(text, end).out;
}

}  // namespace

void serve_strings(OrtApi& api) {
  serve(api.FillStringTensor, [](const OrtValue& value, const char* const* strings, std::size_t count) {
    OrtValue::Texts& texts = texts_with_count(value, count);
    for (std::size_t i = 0; i < count; ++i) texts.set(i, required(required(strings)[i]));
  });
  serve(api.FillStringTensorElement, [](const OrtValue& value, std::string_view text, std::size_t index) {
    texts_with_index(value, index).set(index, std::string(text));
  });
  serve(api.GetResizedStringTensorElementBuffer,
        [](const OrtValue& value, std::size_t index, std::size_t length, char*& out) {
          OrtValue::Texts& texts = texts_with_index(value, index);
          std::string text = texts.strings[index];
          text.resize(length);
          texts.set(index, std::move(text));
          out = texts.strings[index].data();
        });
  serve(api.GetStringTensorDataLength,
        [](const OrtValue& value, std::size_t& out) { out = total_length(texts_of(value).views); });
  serve(api.GetStringTensorContent,
        [](const OrtValue& value, void* buffer, std::size_t room, std::size_t* offsets, std::size_t count) {
          const OrtValue::Texts& texts = texts_with_count(value, count);
          copy_texts(texts.views, buffer, room);
          for (std::size_t i = 0, offset = 0; i < count; offset += texts.views[i++].size())
            required(offsets)[i] = offset;
        });
  serve(api.GetStringTensorElementLength, [](const OrtValue& value, std::size_t index, std::size_t& out) {
    out = texts_with_index(value, index).views[index].size();
  });
  serve(api.GetStringTensorElement, [](const OrtValue& value, std::size_t room, std::size_t index, void* buffer) {
    copy_texts({&texts_with_index(value, index).views[index], 1}, buffer, room);
  });
}

}  // namespace isonnx::compat
