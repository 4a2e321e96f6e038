#include "lib/io/npy.hpp"

#include <algorithm>
#include <charconv>
#include <isonnx/io.hpp>

#include "lib/io/staged_file.hpp"
#include "lib/io/utf8.hpp"

namespace isonnx {
namespace io {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

constexpr std::pair<std::string_view, DataType> type_codes[] = {
    {"f2", DataType::float16},   {"f4", DataType::float32},    {"f8", DataType::float64}, {"i1", DataType::int8},
    {"i2", DataType::int16},     {"i4", DataType::int32},      {"i8", DataType::int64},   {"u1", DataType::uint8},
    {"u2", DataType::uint16},    {"u4", DataType::uint32},     {"u8", DataType::uint64},  {"b1", DataType::boolean},
    {"c8", DataType::complex64}, {"c16", DataType::complex128}};

[[noreturn]] void fail_header(std::string_view key) {
  fail(ErrorCode::invalid_input, "the .npy header is damaged: it has no valid '", key, "'");
}

void skip(std::string_view& text, std::string_view letters) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(letters)));
}

// The text that follows a key of the header, which is a Python dictionary.
std::string_view after_key(std::string_view header, std::string_view key) {
  const std::size_t at = header.find(key);
  if (at == std::string_view::npos) fail_header(key);
  header.remove_prefix(at + key.size());
  skip(header, "'\"");
  skip(header, " :");
  return header;
}

bool take_number(std::string_view& text, std::int64_t& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return error == std::errc() && number >= 0;
}

std::vector<std::int64_t> parse_shape(std::string_view text) {
  if (!text.starts_with('(')) fail_header("shape");
  text.remove_prefix(1);
  std::vector<std::int64_t> dims;
  for (skip(text, " "); !text.starts_with(')'); skip(text, " ,L"))
    if (!take_number(text, dims.emplace_back())) fail_header("shape");
  return dims;
}

struct Element {
  DataType type = DataType::string;
  std::int64_t size = 0;
  /// The bytes of each number in it, or of each letter.
  std::int64_t word_size = 0;
  bool is_big_endian = false;
};

Element parse_element(std::string_view text) {
  if (text.starts_with('[')) fail(ErrorCode::unsupported, "structured arrays are not supported");
  if (!text.starts_with('\'') && !text.starts_with('"')) fail_header("descr");
  std::string_view code = text.substr(1, text.find(text.front(), 1) - 1);
  const bool is_big_endian = code.starts_with('>');
  skip(code, "<>|=");
  for (const auto& [known, type] : type_codes) {
    const auto size = static_cast<std::int64_t>(element_size(type));
    if (code == known) return {type, size, code.starts_with('c') ? size / 2 : size, is_big_endian};
  }
  if (code.starts_with('O'))
    fail(ErrorCode::unsupported, "the array holds pickled Python objects; convert it first, as with x.astype(str)");
  if (!code.starts_with('U') && !code.starts_with('S'))
    fail(ErrorCode::unsupported, "the NumPy type '", code, "' is not supported");
  const std::int64_t word_size = code.starts_with('U') ? 4 : 1;
  std::int64_t letters = 0;
  code.remove_prefix(1);
  if (!take_number(code, letters) || letters > 1 << 30) fail_header("descr");
  return {DataType::string, letters * word_size, word_size, is_big_endian};
}

// Copies elements of `size` bytes from column-major into row-major order.
void to_row_major(const std::byte* source, std::byte* target, const Shape& shape, std::int64_t size) {
  const Shape strides = shape.strides();
  Shape index = Shape::filled(shape.size(), 0);
  std::int64_t position = 0;
  for (std::int64_t i = 0, count = shape.count(); i < count; ++i) {
    std::copy_n(source + i * size, size, target + position * size);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      position += strides[axis];
      if (++index[axis] < shape[axis]) break;
      position -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
}

void append_utf8(std::string& text, std::uint32_t letter) {
  // Python writes a byte that is no UTF-8 as a lone surrogate.
  if (letter >= 0xdc80 && letter <= 0xdcff) return text.push_back(static_cast<char>(letter));
  if (!append_character(text, letter))
    fail(ErrorCode::invalid_input, "the array holds ", letter, ", which is no Unicode character");
}

std::u32string decode_utf8(std::string_view text) {
  std::u32string letters;
  while (const std::optional<char32_t> letter = take_character(text)) letters += *letter;
  return letters;
}

bool is_utf8(std::string_view text) {
  while (take_character(text)) {
  }
  return text.empty();
}

Tensor to_strings(const std::byte* bytes, const Shape& shape, const Element& element) {
  std::vector<std::string> texts(static_cast<std::size_t>(shape.count()));
  for (std::string& text : texts) {
    for (const std::byte* end = bytes + element.size; bytes != end; bytes += element.word_size) {
      if (element.word_size == 1) {
        text += static_cast<char>(*bytes);
      } else {
        append_utf8(text, *reinterpret_cast<const std::uint32_t*>(bytes));
      }
    }
    text.erase(text.find_last_not_of('\0') + 1);
  }
  return Tensor::strings(std::move(texts), shape);
}

// Returns the header, and sets `data_offset` to its end.
std::string read_header(Source& source, std::uint64_t& data_offset) {
  const std::string start(source.peek(0, 12));
  if (start.size() < 12) fail(ErrorCode::invalid_input, "the .npy file is truncated in its header");
  const int version = start[6];
  if (version < 1 || version > 3) fail(ErrorCode::unsupported, "version ", version, " of .npy is not supported");
  const std::size_t length_size = version == 1 ? 2 : 4;
  std::uint32_t length = 0;
  std::memcpy(&length, start.data() + 8, length_size);
  data_offset = 8 + length_size + length;
  if (data_offset > source.size()) fail(ErrorCode::invalid_input, "the .npy file is truncated in its header");
  if (length > Source::window_size)
    fail(ErrorCode::limit_exceeded, "the .npy header takes ", length, " bytes; the limit is ", Source::window_size);
  return std::string(source.peek(8 + length_size, length));
}

std::string make_header(std::string_view code, const Shape& shape) {
  std::string text = join_text("{'descr': '", code, "', 'fortran_order': False, 'shape': (");
  for (const std::int64_t dim : shape) text += join_text(dim, ", ");
  text += "), }";
  constexpr std::size_t lead = 10;
  text.append(63 - (lead + text.size()) % 64, ' ') += '\n';
  if (text.size() > 0xffff) fail(ErrorCode::unsupported, "the rank is too high for NumPy");
  return join_text(magic, '\1', '\0', static_cast<char>(text.size()), static_cast<char>(text.size() >> 8), text);
}

void write_npy(const std::filesystem::path& path, std::string_view code, const Shape& shape, std::string_view data) {
  const std::string header = make_header(code, shape);
  const std::string_view pieces[] = {header, data};
  StagedFile(path, pieces).commit();
}

// Each text is padded with zeros to the length of the longest.
template <class Decode>
void write_padded(const Tensor& tensor, const std::filesystem::path& path, std::string_view code, Decode decode) {
  using Letter = typename decltype(decode(std::string_view()))::value_type;
  const auto texts = tensor.values<std::string_view>();
  std::size_t width = 1;
  for (const std::string_view text : texts) width = std::max(width, decode(text).size());
  std::basic_string<Letter> letters(texts.size() * width, 0);
  for (std::size_t i = 0; i < texts.size(); ++i) decode(texts[i]).copy(&letters[i * width], width);
  write_npy(path, join_text(code, width), tensor.shape(),
            {reinterpret_cast<const char*>(letters.data()), sizeof(Letter) * letters.size()});
}

void write_strings(const Tensor& tensor, const std::filesystem::path& path) {
  const auto texts = tensor.values<std::string_view>();
  if (std::ranges::any_of(texts, [](std::string_view text) { return text.ends_with('\0'); }))
    fail(ErrorCode::unsupported,
         "NumPy would drop the zero byte that ends a string; write a TensorProto (.pb) instead");
  if (std::ranges::all_of(texts, is_utf8)) return write_padded(tensor, path, "<U", decode_utf8);
  write_padded(tensor, path, "|S", [](std::string_view text) { return text; });
}

}  // namespace

bool is_npy(Source& source) { return source.peek(0, magic.size()) == magic; }

Tensor read_npy(Source& source, const Limits& limits) {
  std::uint64_t offset = 0;
  const std::string header = read_header(source, offset);
  TensorBudget budget(limits);
  const Element element = parse_element(after_key(header, "descr"));
  const Shape shape = budget.checked_shape(parse_shape(after_key(header, "shape")));
  const std::string_view order = after_key(header, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False")) fail_header("fortran_order");
  // Even empty strings take a byte each here, so that a tiny file cannot ask for any number of them.
  const std::int64_t size = Shape{shape.count(), std::max<std::int64_t>(element.size, 1)}.count();
  if (static_cast<std::uint64_t>(size) > source.size() - offset)
    fail(ErrorCode::invalid_input, "the .npy file is truncated: ", element.type, shape, " takes ", size,
         " bytes, and it holds ", source.size() - offset);

  Tensor bytes = budget.allocate(DataType::uint8, {size});
  source.read(offset, bytes.byte_size(), bytes.mutable_bytes());
  for (std::int64_t i = 0; element.is_big_endian && i + element.word_size <= size; i += element.word_size)
    std::reverse(bytes.mutable_bytes() + i, bytes.mutable_bytes() + i + element.word_size);
  if (order.starts_with("True")) {
    const Tensor stored = std::exchange(bytes, budget.allocate(DataType::uint8, {size}));
    to_row_major(stored.bytes(), bytes.mutable_bytes(), shape, element.size);
  }
  if (element.type == DataType::string) {
    budget.charge(DataType::string, shape);
    return to_strings(bytes.bytes(), shape, element);
  }
  Tensor tensor(element.type, shape, bytes.bytes(), bytes.owner());
  normalize_bools(tensor);
  return tensor;
}

}  // namespace io

void save_npy(const Tensor& tensor, const std::filesystem::path& path) {
  io::naming_file(path, [&] {
    if (tensor.type() == DataType::string) return io::write_strings(tensor, path);
    for (const auto& [code, type] : io::type_codes)
      if (type == tensor.type())
        return io::write_npy(path, join_text(element_size(type) == 1 ? '|' : '<', code), tensor.shape(),
                             {tensor.data<char>(), tensor.byte_size()});
    fail(ErrorCode::unsupported, "NumPy has no type ", tensor.type(), "; write a TensorProto (.pb) instead");
  });
}

}  // namespace isonnx
