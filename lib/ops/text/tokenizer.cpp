#include <algorithm>

#include "lib/ops/arguments.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/text/regex.hpp"
#include "lib/ops/text/unicode.hpp"

namespace isonnx::ops {
namespace {

// Cuts each string into what one pattern matches, or into what lies between the matches of several, and pads the rows.
class Tokenizer : public Operator {
 public:
  explicit Tokenizer(const Node& node)
      : has_marks_(node.get<int64_t>("mark") != 0),
        padding_(node.get<std::string>("pad_value")),
        shortest_(node.get<int64_t>("mincharnum")) {
    require_valid(shortest_ > 0, "attribute 'mincharnum' must be positive, got ", shortest_);
    const auto separators = node.get<Attribute::Strings>("separators", {});
    const auto pattern = node.get<std::string>("tokenexp", "");
    require_valid(!separators.empty() || !pattern.empty(), "either 'separators' or 'tokenexp' must be given");
    if (separators.empty() ? pattern == "." : separators == Attribute::Strings{""}) {
      require_valid(shortest_ == 1, "'mincharnum' must be 1 where each character is a token, got ", shortest_);
      token_.emplace("(?s).");
    } else if (separators.empty()) {
      token_.emplace(pattern);
    } else {
      for (const std::string& separator : separators) separators_.emplace_back(separator);
    }
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, {DataType::string});
    std::optional<Dims> shape = context.input(0).shape;
    if (shape) {
      require(shape->size() == 1 || shape->size() == 2, "the input must have rank 1 or 2, got shape ", *shape);
      shape->emplace_back();
    }
    context.set_output(0, DataType::string, std::move(shape));
  }

  void compute(ComputeContext& context) const override {
    const std::span<const std::string_view> texts = context.input(0).values<std::string_view>();
    std::vector<Tensor> rows;
    int64_t width = 0;
    for (const std::string_view text : texts)
      width = std::max(width, rows.emplace_back(tokens_of(context, text)).count());
    Shape shape = context.input(0).shape();
    shape.push_back(width > 0 && has_marks_ ? width + 2 : width);
    Tensor& output = context.allocate_output(0, DataType::string, shape);
    if (output.count() == 0) return;
    auto* row = output.mutable_data<std::string_view>();
    std::fill_n(row, output.count(), padding_);
    for (const Tensor& tokens : rows) {
      std::string_view* end = std::copy_n(tokens.data<std::string_view>(), tokens.count(), has_marks_ ? row + 1 : row);
      if (has_marks_) {
        *row = "\x02";
        *end = "\x03";
      }
      row += shape.back();
    }
  }

 private:
  using Pieces = std::vector<std::u32string_view>;

  // Views of `utf8`.
  Tensor tokens_of(const ComputeContext& context, std::string_view utf8) const {
    const std::u32string text = decode_utf8(utf8);
    const auto check = [&] { context.host().check_cancelled(); };
    Pieces pieces = token_ ? matches_in(text, check) : Pieces{text};
    for (const Regex& separator : separators_)
      for (const std::u32string_view piece : std::exchange(pieces, {})) split(piece, separator, check, pieces);

    const char32_t* character = text.data();
    size_t byte = 0;
    const auto byte_at = [&](const char32_t* wanted) {
      for (; character < wanted; ++character)
        byte += *character < 0x80 ? 1 : *character < 0x800 ? 2 : *character < 0x10000 ? 3 : 4;
      return byte;
    };
    Tensor tokens = context.allocate(DataType::string, {std::ssize(pieces)});
    for (auto* token = tokens.mutable_data<std::string_view>(); const std::u32string_view piece : pieces) {
      const size_t first = byte_at(piece.data());
      *token++ = utf8.substr(first, byte_at(piece.data() + piece.size()) - first);
    }
    return tokens;
  }

  bool is_long_enough(size_t length) const { return std::cmp_greater_equal(length, shortest_); }

  Pieces matches_in(std::u32string_view text, FunctionRef<void()> check) const {
    Pieces pieces;
    for (size_t from = 0; from < text.size(); check()) {
      const std::optional<Regex::Match> match = token_->find(text, from, check);
      if (!match) break;
      const bool counts = is_long_enough(match->end - match->begin);
      if (counts) pieces.push_back(text.substr(match->begin, match->end - match->begin));
      from = counts ? match->end : match->begin + 1;
    }
    return pieces;
  }

  void split(std::u32string_view text, const Regex& separator, FunctionRef<void()> check, Pieces& pieces) const {
    for (size_t from = 0; from < text.size(); check()) {
      const Regex::Match gap = separator.find(text, from, check).value_or(Regex::Match{text.size(), text.size()});
      if (is_long_enough(gap.begin - from)) pieces.push_back(text.substr(from, gap.begin - from));
      from = std::max(gap.end, gap.begin + 1);
    }
  }

  bool has_marks_;
  std::string padding_;
  int64_t shortest_;
  std::optional<Regex> token_;
  std::vector<Regex> separators_;
};

}  // namespace

void define_tokenizer(OperatorRegistry& registry) {
  registry.add<Tokenizer>({.name = "Tokenizer", .domain = "com.microsoft"});
}

}  // namespace isonnx::ops
