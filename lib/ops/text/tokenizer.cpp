#include <algorithm>

#include "lib/ops/base/arguments.hpp"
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
  using Pieces = std::vector<std::string_view>;

  // Views of `text`.
  Tensor tokens_of(const ComputeContext& context, std::string_view text) const {
    require_utf8(text);
    Pieces pieces = token_ ? matches_in(text, context.host()) : Pieces{text};
    for (const Regex& separator : separators_)
      for (const std::string_view piece : std::exchange(pieces, {})) split(piece, separator, context.host(), pieces);
    Tensor tokens = context.allocate(DataType::string, {std::ssize(pieces)});
    std::ranges::copy(pieces, tokens.mutable_data<std::string_view>());
    return tokens;
  }

  bool is_long_enough(std::string_view piece) const { return character_count(piece) >= shortest_; }

  Pieces matches_in(std::string_view text, Host& host) const {
    Pieces pieces;
    for (size_t from = 0; from < text.size();) {
      const std::optional<std::string_view> match = token_->find(text, from, host);
      const auto begin = static_cast<size_t>(match ? match->data() - text.data() : std::ssize(text));
      if (!match || begin == text.size()) break;
      const bool counts = is_long_enough(*match);
      if (counts) pieces.push_back(*match);
      from = counts ? begin + match->size() : after_character(text, begin);
    }
    return pieces;
  }

  void split(std::string_view text, const Regex& separator, Host& host, Pieces& pieces) const {
    for (size_t from = 0; from < text.size();) {
      const std::string_view gap = separator.find(text, from, host).value_or(text.substr(text.size()));
      const auto begin = static_cast<size_t>(gap.data() - text.data());
      if (const std::string_view piece = text.substr(from, begin - from); is_long_enough(piece))
        pieces.push_back(piece);
      from = gap.empty() && begin < text.size() ? after_character(text, begin) : begin + gap.size();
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
