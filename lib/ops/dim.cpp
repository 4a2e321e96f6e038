#include <algorithm>
#include <isonnx/dim.hpp>
#include <map>

namespace isonnx {

// A term is a coefficient times symbols. What is no polynomial (a quotient, a minimum) is a symbol named for its
// formula.
struct Dim::Expression {
  using Symbols = std::vector<std::string>;  // sorted
  std::map<Symbols, std::int64_t> terms;
};

namespace {

using Terms = decltype(Dim::Expression::terms);

constexpr std::size_t most_terms = 16;

[[noreturn]] void overflow() { fail(ErrorCode::limit_exceeded, "a size is too large for 64 bits"); }

std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) overflow();
  return a;
}

std::int64_t checked_mul(std::int64_t a, std::int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) overflow();
  return a;
}

Terms terms_of(const Dim& dim) { return dim.is_number() ? Terms{{{}, dim.number()}} : dim.expression()->terms; }

Dim from_terms(Terms terms) {
  std::erase_if(terms, [](const auto& term) { return term.second == 0; });
  if (terms.empty()) return 0;
  if (terms.size() == 1 && terms.begin()->first.empty()) return terms.begin()->second;
  if (terms.size() > most_terms) return {};
  return Dim(std::make_shared<const Dim::Expression>(Dim::Expression{std::move(terms)}));
}

}  // namespace

Dim Dim::symbol(std::string name) { return from_terms({{{std::move(name)}, 1}}); }

bool Dim::same_expression(const Dim& a, const Dim& b) { return a.expression_->terms == b.expression_->terms; }

bool Dim::is_non_negative() const {
  if (!expression_) return is_number_ && number_ >= 0;
  return std::ranges::all_of(expression_->terms, [](const auto& term) { return term.second >= 0; });
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) return checked_add(a.number(), b.number());
  if (a.is_unknown() || b.is_unknown()) return {};
  Terms sum = terms_of(a);
  for (const auto& [symbols, coefficient] : terms_of(b)) sum[symbols] = checked_add(sum[symbols], coefficient);
  return from_terms(std::move(sum));
}

Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) return checked_mul(a.number(), b.number());
  if (a == 0 || b == 0) return 0;
  if (a.is_unknown() || b.is_unknown()) return {};
  Terms result;
  for (const auto& [left, x] : terms_of(a)) {
    for (const auto& [right, y] : terms_of(b)) {
      Dim::Expression::Symbols symbols;
      std::ranges::merge(left, right, std::back_inserter(symbols));
      if (symbols.size() > most_terms) return {};
      result[symbols] = checked_add(result[symbols], checked_mul(x, y));
    }
  }
  return from_terms(std::move(result));
}

Dim floor_div(const Dim& a, const Dim& b) {
  if (b == 0) fail(ErrorCode::invalid_input, "a size is divided by zero");
  if (b == -1) return a * -1;
  if (a.is_number() && b.is_number()) {
    const std::int64_t x = a.number();
    const std::int64_t y = b.number();
    return x / y - (x % y != 0 && (x < 0) != (y < 0) ? 1 : 0);
  }
  return b == 1 ? a : Dim();
}

Dim ceil_div(const Dim& a, const Dim& b) { return floor_div(a + (b - 1), b); }

Dim min(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) return std::min(a.number(), b.number());
  return a == b ? a : Dim();
}

Dim max(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) return std::max(a.number(), b.number());
  return a == b ? a : Dim();
}

std::optional<Dim> broadcast(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (a.is_number() && b.is_number()) return std::nullopt;
  return a.is_number() ? a : b.is_number() ? b : Dim();
}

std::string to_string(const Dim& dim) {
  if (dim.is_unknown()) return "?";
  std::string text;
  for (const auto& [symbols, coefficient] : terms_of(dim)) {
    std::string term = coefficient == 1 && !symbols.empty() ? "" : std::to_string(coefficient);
    for (const std::string& symbol : symbols) term += term.empty() ? symbol : "*" + symbol;
    text += text.empty() || coefficient < 0 ? term : "+" + term;
  }
  return text;
}

}  // namespace isonnx
