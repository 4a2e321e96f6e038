#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "kernels/threads/pace.hpp"
#include "lib/ops/base/arguments.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/own_text.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/text/regex.hpp"
#include "lib/ops/text/unicode.hpp"

namespace isonnx::ops {
namespace {

using Text = std::string_view;

class StringConcat : public Operator {
 public:
  void infer(InferContext& context) const override {
    for (size_t i = 0; i < 2; ++i) require_type(context, i, {DataType::string});
    context.set_output(0, DataType::string, broadcast_inputs(context));
  }

  void compute(ComputeContext& context) const override {
    const Shape& shape = context.output_shape();
    const Tensor* parts[] = {&context.input(0), &context.input(1)};
    const std::span<Text> results(context.output().mutable_data<Text>(), static_cast<size_t>(shape.count()));
    if (results.empty()) return;
    Dim size = 0;
    for (const Tensor* part : parts)
      for (const Text text : part->values<Text>()) size = size + Dim(text.size()) * (shape.count() / part->count());

    // The output views this buffer until the copy below has given it its own text.
    Tensor letters = context.allocate(DataType::uint8, {size.number()});
    char* end = letters.mutable_data<char>();
    kernels::Pace pace(device_of(context));
    for (size_t i = 0; i < results.size(); ++i) {
      const char* begin = end;
      for (const Tensor* part : parts) end = std::ranges::copy(broadcast_at(*part, shape, i), end).out;
      results[i] = {begin, end};
      pace.spend(100 + (end - begin));
    }
    context.set_output(0, with_own_text(context.host(), context.output()));
  }

 private:
  static Text broadcast_at(const Tensor& tensor, const Shape& shape, size_t position) {
    auto rest = static_cast<int64_t>(position);
    int64_t offset = 0;
    int64_t stride = 1;
    for (size_t back = 1; back <= tensor.rank(); ++back) {
      const int64_t size = tensor.shape()[tensor.rank() - back];
      offset += rest % size * stride;
      stride *= size;
      rest /= shape[shape.size() - back];
    }
    return tensor.data<Text>()[offset];
  }
};

class StringSplit : public Operator {
 public:
  explicit StringSplit(const Node& node)
      : delimiter_(node.get<std::string>("delimiter", "")), most_splits_(node.get<int64_t>("maxsplit", -1)) {}

  void infer(InferContext& context) const override {
    require_type(context, 0, {DataType::string});
    std::optional<Dims> shape = context.input(0).shape;
    context.set_output(1, DataType::int64, shape);
    if (shape) shape->emplace_back();
    context.set_output(0, DataType::string, std::move(shape));
  }

  void compute(ComputeContext& context) const override {
    const std::span<const Text> texts = context.input(0).values<Text>();
    int64_t* counts = context.output(1).mutable_data<int64_t>();
    int64_t most = 0;
    kernels::Pace pace(device_of(context));
    for (const Text text : texts) most = std::max(most, *counts++ = split(text, nullptr, pace));
    Shape shape = context.input(0).shape();
    shape.push_back(most);
    Text* pieces = context.allocate_output(0, DataType::string, shape).mutable_data<Text>();
    std::fill_n(pieces, shape.count(), Text());
    for (size_t i = 0; i < texts.size(); ++i) split(texts[i], pieces + static_cast<int64_t>(i) * most, pace);
  }

 private:
  // In linear time, which `find` does not promise.
  size_t find_delimiter(Text text) const {
    const void* found = ::memmem(text.data(), text.size(), delimiter_.data(), delimiter_.size());
    return found ? static_cast<size_t>(static_cast<const char*>(found) - text.data()) : Text::npos;
  }

  // Counts the pieces, and writes them unless `pieces` is null.
  int64_t split(Text text, Text* pieces, kernels::Pace& pace) const {
    constexpr Text spaces = " \t\n\v\f\r";
    const bool by_spaces = delimiter_.empty();
    if (by_spaces) text = text.substr(0, text.find_last_not_of(spaces) + 1);
    if (text.empty()) return by_spaces ? 0 : 1;
    for (int64_t count = 0;; ++count) {
      if (by_spaces) text.remove_prefix(text.find_first_not_of(spaces));
      const size_t end = count == most_splits_ ? Text::npos
                         : by_spaces           ? text.find_first_of(spaces)
                                               : find_delimiter(text);
      pace.spend(50 + 4 * static_cast<int64_t>(std::min(end, text.size())));
      if (pieces) pieces[count] = text.substr(0, end);
      if (end == Text::npos) return count + 1;
      text.remove_prefix(end + delimiter_.size());
    }
  }

  std::string delimiter_;
  int64_t most_splits_;
};

class StringNormalizer : public Operator {
 public:
  explicit StringNormalizer(const Node& node) : is_case_sensitive_(node.get<int64_t>("is_case_sensitive", 0) != 0) {
    node.accept_attribute("locale");  // case is changed alike in all
    const auto action = node.get<std::string>("case_change_action", "NONE");
    require_valid(action == "NONE" || action == "LOWER" || action == "UPPER",
                  "'case_change_action' must be NONE, LOWER or UPPER, got '", action, "'");
    if (action != "NONE") change_ = action == "LOWER" ? to_lower : to_upper;
    for (const std::string& word : node.get<Attribute::Strings>("stopwords", {})) stopwords_.insert(key_of(word));
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, {DataType::string});
    context.set_output(0, DataType::string);
    if (!context.has_shapes()) return;
    Dims shape = context.shape(0);
    require(shape.size() == 1 || (shape.size() == 2 && may_equal(shape[0], 1)), "expected a shape [C] or [1, C], got ",
            shape);
    shape.back() = stopwords_.empty() ? max(shape.back(), 1) : Dim();
    context.set_output(0, DataType::string, std::move(shape));
  }

  void compute(ComputeContext& context) const override {
    std::vector<std::string> kept;
    kernels::Pace pace(device_of(context));
    for (const Text word : context.input(0).values<Text>()) {
      pace.spend(200 + 50 * std::ssize(word));
      if (stopwords_.empty() || !stopwords_.contains(key_of(word))) kept.push_back(changed(word, change_));
    }
    if (kept.empty()) kept.emplace_back();
    Shape shape = context.input(0).shape();
    shape.back() = std::ssize(kept);
    context.set_output(0, Tensor::strings(std::move(kept), shape));
  }

 private:
  using CaseChange = std::string (*)(Text);

  static std::string changed(Text word, CaseChange change) { return change ? change(word) : std::string(word); }

  std::string key_of(Text word) const { return changed(word, is_case_sensitive_ ? nullptr : to_upper); }

  bool is_case_sensitive_;
  CaseChange change_ = nullptr;
  std::unordered_set<std::string> stopwords_;
};

class RegexFullMatch : public Operator {
 public:
  explicit RegexFullMatch(const Node& node) : regex_(node.get<std::string>("pattern")) {}

  void infer(InferContext& context) const override {
    require_type(context, 0, {DataType::string});
    context.set_output(0, DataType::boolean, context.input(0).shape);
  }

  void compute(ComputeContext& context) const override {
    bool* result = context.output().mutable_data<bool>();
    for (const Text text : context.input(0).values<Text>()) *result++ = regex_.matches(text, context.host());
  }

 private:
  Regex regex_;
};

}  // namespace

void define_strings(OperatorRegistry& registry) {
  registry.add<StringConcat>({.name = "StringConcat", .since = 20, .inputs = {2}});
  registry.add<StringSplit>({.name = "StringSplit", .since = 20, .outputs = {2}});
  registry.add<StringNormalizer>({.name = "StringNormalizer", .since = 10});
  registry.add<RegexFullMatch>({.name = "RegexFullMatch", .since = 20});
}

}  // namespace isonnx::ops
