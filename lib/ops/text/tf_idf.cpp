#include <algorithm>
#include <map>

#include "lib/ops/base/arguments.hpp"
#include "lib/ops/catalog.hpp"

namespace isonnx::ops {
namespace {

// The pool's n-grams form a trie over integer tokens; strings are numbered first.
class TfIdfVectorizer : public Operator {
 public:
  explicit TfIdfVectorizer(const Node& node)
      : shortest_(node.get<int64_t>("min_gram_length")),
        longest_(node.get<int64_t>("max_gram_length")),
        most_skips_(node.get<int64_t>("max_skip_count")),
        mode_(node.get<std::string>("mode")),
        takes_strings_(node.attribute("pool_strings") != nullptr),
        columns_(node.get<Attribute::Ints>("ngram_indexes")),
        weights_(node.get<Attribute::Floats>("weights", {})) {
    require_valid(shortest_ >= 1 && longest_ >= shortest_, "the n-gram lengths must be positive and in order, got ",
                  shortest_, " and ", longest_);
    require_valid(most_skips_ >= 0, "'max_skip_count' cannot be negative, got ", most_skips_);
    require_valid(mode_ == "TF" || mode_ == "IDF" || mode_ == "TFIDF", "'mode' must be TF, IDF or TFIDF, got '", mode_,
                  "'");
    require_valid(!columns_.empty() && std::ranges::min(columns_) >= 0,
                  "'ngram_indexes' must hold at least one index, and none that is negative");
    require_valid(weights_.empty() || weights_.size() == columns_.size(), "expected ", columns_.size(),
                  " weights, got ", weights_.size());
    node.accept_attribute("pool_int64s");  // beside strings it can match no input
    width_ = (Dim(std::ranges::max(columns_)) + 1).number();
    build_trie(takes_strings_ ? number_words(node.get<Attribute::Strings>("pool_strings"))
                              : node.get<Attribute::Ints>("pool_int64s"),
               node.get<Attribute::Ints>("ngram_counts"));
  }

  void infer(InferContext& context) const override {
    if (takes_strings_) {
      require_type(context, 0, {DataType::string});
    } else {
      require_type(context, 0, {DataType::int32, DataType::int64});
    }
    std::optional<Dims> shape = context.input(0).shape;
    if (shape) {
      require(shape->size() == 1 || shape->size() == 2, "the input must have rank 1 or 2, got shape ", *shape);
      shape->back() = width_;
    }
    context.set_output(0, DataType::float32, std::move(shape));
  }

  void compute(ComputeContext& context) const override {
    const Shape tokens = tokens_of(context.input(0));
    const int64_t length = context.input(0).shape().back();
    Tensor& output = context.output();
    std::fill_n(output.mutable_data<float>(), output.count(), 0.0F);
    for (int64_t row = 0; row * length < std::ssize(tokens); ++row) {
      float* counts = output.mutable_data<float>() + row * width_;
      for (int64_t skips = 0; skips <= most_skips_ && skips < length; ++skips) {
        context.host().check_cancelled();
        count_grams(context.host(), {tokens.data() + row * length, static_cast<size_t>(length)}, skips, counts);
      }
      if (mode_ != "TF") weigh(counts);
    }
  }

 private:
  struct TrieNode {
    std::map<int64_t, size_t> children;
    /// The output column of the n-gram that ends here, or -1.
    int64_t column = -1;
  };

  Attribute::Ints number_words(const Attribute::Strings& words) {
    Attribute::Ints numbers;
    for (const std::string& word : words) numbers.push_back(words_.emplace(word, std::ssize(words_)).first->second);
    return numbers;
  }

  void build_trie(const Attribute::Ints& pool, const Attribute::Ints& starts) {
    size_t gram = 0;
    for (int64_t n = 1; n <= std::ssize(starts); ++n) {
      const int64_t begin = starts[static_cast<size_t>(n - 1)];
      const int64_t end = n < std::ssize(starts) ? starts[static_cast<size_t>(n)] : std::ssize(pool);
      require_valid(begin >= 0 && begin <= end && end <= std::ssize(pool) && (end - begin) % n == 0,
                    "'ngram_counts' does not divide the pool into whole ", n, "-grams");
      for (int64_t first = begin; first < end; first += n, ++gram) {
        require_valid(gram < columns_.size(), "the pool has more n-grams than 'ngram_indexes' has entries");
        size_t node = 0;
        for (const int64_t token : std::span(pool.begin() + first, pool.begin() + first + n)) {
          node = trie_[node].children.emplace(token, trie_.size()).first->second;
          if (node == trie_.size()) trie_.emplace_back();
        }
        trie_[node].column = columns_[gram];
      }
    }
  }

  Shape tokens_of(const Tensor& input) const {
    if (!takes_strings_) return read_ints(input);
    Shape tokens;
    for (const std::string_view word : input.values<std::string_view>()) {
      const auto found = words_.find(word);
      tokens.push_back(found == words_.end() ? -1 : found->second);
    }
    return tokens;
  }

  // A single token is the same whatever the skips, so it counts only without any.
  void count_grams(Host& host, std::span<const int64_t> tokens, int64_t skips, float* counts) const {
    constexpr int64_t steps_between_checks = 1 << 18;
    int64_t steps = 0;
    const int64_t shortest = std::max<int64_t>(shortest_, skips > 0 ? 2 : 1);
    for (size_t first = 0; first < tokens.size(); ++first) {
      const TrieNode* node = trie_.data();
      size_t at = first;
      for (int64_t n = 1; n <= longest_ && at < tokens.size(); ++n, at += static_cast<size_t>(skips) + 1) {
        if (++steps % steps_between_checks == 0) host.check_cancelled();
        const auto child = node->children.find(tokens[at]);
        if (child == node->children.end()) break;
        node = &trie_[child->second];
        if (n >= shortest && node->column >= 0) counts[node->column] += 1;
      }
    }
  }

  // Weights go by output column, as scikit-learn's converter writes them and other engines read them.
  void weigh(float* counts) const {
    const bool truncates = mode_ == "IDF";
    for (int64_t column = 0; column < width_; ++column) {
      const float weight = column < std::ssize(weights_) ? weights_[static_cast<size_t>(column)] : 1.0F;
      if (counts[column] > 0) counts[column] = truncates ? weight : counts[column] * weight;
    }
  }

  int64_t shortest_;
  int64_t longest_;
  int64_t most_skips_;
  std::string mode_;
  bool takes_strings_;
  Attribute::Ints columns_;
  Attribute::Floats weights_;
  int64_t width_ = 0;
  std::map<std::string, int64_t, std::less<>> words_;
  std::vector<TrieNode> trie_ = std::vector<TrieNode>(1);
};

}  // namespace

void define_tf_idf(OperatorRegistry& registry) {
  registry.add<TfIdfVectorizer>({.name = "TfIdfVectorizer", .since = 9});
}

}  // namespace isonnx::ops
