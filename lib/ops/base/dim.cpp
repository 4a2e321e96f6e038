#include "lib/ops/base/dim.hpp"

#include <algorithm>
#include <numeric>

namespace isonnx {
namespace {

using std::int64_t;

// A factor of a term: a symbol, or a formula that is no polynomial. Formulas are kept in one canonical form, so that
// equal ones have equal texts. Unlike a symbol, a formula may be negative.
struct Atom {
  enum class Kind { symbol, quotient, minimum, maximum, broadcast, int32 };

  Kind kind;
  std::string text;
  Dims operands{};
  mutable bool is_known_positive = false;
};

using Kind = Atom::Kind;
using Factor = std::shared_ptr<const Atom>;
using Factors = std::vector<Factor>;  // sorted by text

struct Monomial {
  int64_t coefficient;
  Factors factors;
};

using Terms = std::vector<Monomial>;

}  // namespace

// The terms are sorted by degree and then by their factors. None is zero, and no two have the same factors.
struct Dim::Expression {
  Terms terms;
};

namespace {

// What passes one of these bounds becomes unknown, so that every operation takes constant time.
constexpr std::size_t most_terms = 16;
constexpr std::size_t highest_degree = 8;
constexpr std::size_t longest_formula = 256;

constexpr int64_t largest = std::numeric_limits<int64_t>::max();

[[noreturn]] void overflow() { fail(ErrorCode::limit_exceeded, "a size is too large for 64 bits"); }

int64_t floor_quotient(int64_t x, int64_t y) { return x / y - (x % y != 0 && (x < 0) != (y < 0) ? 1 : 0); }

int compare(const Factor& a, const Factor& b) { return a == b ? 0 : a->text.compare(b->text); }
bool precedes(const Factor& a, const Factor& b) { return compare(a, b) < 0; }

int compare(const Factors& a, const Factors& b) {
  if (a.size() != b.size()) return a.size() < b.size() ? -1 : 1;
  for (std::size_t i = 0; i < a.size(); ++i)
    if (const int order = compare(a[i], b[i])) return order;
  return 0;
}

Terms terms_of(const Dim& dim) { return dim.is_number() ? Terms{{dim.number(), {}}} : dim.expression()->terms; }

Dim from_terms(Terms terms) {
  std::ranges::sort(terms, [](const Monomial& a, const Monomial& b) { return compare(a.factors, b.factors) < 0; });
  Terms sum;
  for (Monomial& term : terms) {
    if (sum.empty() || compare(sum.back().factors, term.factors) != 0) {
      sum.push_back(std::move(term));
    } else if (__builtin_add_overflow(sum.back().coefficient, term.coefficient, &sum.back().coefficient)) {
      return {};
    }
  }
  std::erase_if(sum, [](const Monomial& term) { return term.coefficient == 0; });
  if (sum.empty()) return 0;
  if (sum.back().factors.empty()) return sum.back().coefficient;
  if (sum.size() > most_terms || sum.back().factors.size() > highest_degree) return {};
  if (std::ranges::any_of(sum, [](const Monomial& term) { return term.coefficient < -largest; })) return {};
  return Dim(std::make_shared<const Dim::Expression>(Dim::Expression{std::move(sum)}));
}

Dim from_atom(Atom atom) { return from_terms({{1, {std::make_shared<const Atom>(std::move(atom))}}}); }

Dim formula(Kind kind, Dims operands) {
  constexpr std::string_view names[] = {"", "div", "min", "max", "broadcast", "int32"};
  std::string text = join_text(names[static_cast<int>(kind)], operands);
  return text.size() > longest_formula ? Dim() : from_atom({kind, std::move(text), std::move(operands)});
}

// The operands, if `dim` is nothing but a formula of this kind.
const Dims* operands_of(const Dim& dim, Kind kind) {
  if (!dim.expression()) return nullptr;
  const Terms& terms = dim.expression()->terms;
  const bool is_atom = terms.size() == 1 && terms[0].coefficient == 1 && terms[0].factors.size() == 1;
  return is_atom && terms[0].factors[0]->kind == kind ? &terms[0].factors[0]->operands : nullptr;
}

// Saturates at the ends of int64, which no size passes.
struct Bounds {
  int64_t low;
  int64_t high;
};

int64_t saturating_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? (a < 0 ? -largest : largest) : std::max(sum, -largest);
}

int64_t saturating_multiply(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result)) return (a < 0) != (b < 0) ? -largest : largest;
  return std::max(result, -largest);
}

Bounds multiply(const Bounds& a, const Bounds& b) {
  const auto [low, high] = std::minmax({saturating_multiply(a.low, b.low), saturating_multiply(a.low, b.high),
                                        saturating_multiply(a.high, b.low), saturating_multiply(a.high, b.high)});
  return {low, high};
}

Bounds bounds_of(const Dim& dim);

Bounds bounds_of(const Atom& atom) {
  if (atom.kind == Kind::symbol) return {atom.is_known_positive ? 1 : 0, largest};
  if (atom.kind == Kind::int32) return {std::numeric_limits<int>::min(), std::numeric_limits<int>::max()};
  const Bounds first = bounds_of(atom.operands[0]);
  Bounds least = first;
  Bounds most = first;
  for (const Dim& operand : std::span(atom.operands).subspan(1)) {
    const Bounds next = bounds_of(operand);
    if (atom.kind == Kind::quotient) {
      if (next.low < 0) return {-largest, largest};
      const int64_t divisor = std::max<int64_t>(next.low, 1);
      const int64_t low = first.low < 0 ? first.low : floor_quotient(first.low, std::max(next.high, divisor));
      return {low, std::max<int64_t>(first.high == largest ? largest : first.high / divisor, 0)};
    }
    least = {std::min(least.low, next.low), std::min(least.high, next.high)};
    most = {std::max(most.low, next.low), std::max(most.high, next.high)};
  }
  if (atom.kind == Kind::minimum) return least;
  return atom.kind == Kind::maximum || least.low > 0 ? most : Bounds{0, most.high};
}

Bounds bounds_of(const Dim& dim) {
  if (dim.is_number()) return {dim.number(), dim.number()};
  if (dim.is_unknown()) return {std::numeric_limits<int64_t>::min(), largest};
  Bounds sum{0, 0};
  const Terms& terms = dim.expression()->terms;
  for (auto term = terms.rbegin(); term != terms.rend(); ++term) {
    Bounds part{term->coefficient, term->coefficient};
    for (const Factor& factor : term->factors) part = multiply(part, bounds_of(*factor));
    sum = {saturating_add(sum.low, part.low), saturating_add(sum.high, part.high)};
  }
  return sum;
}

// An associative, commutative and idempotent formula, without the operands that another one `absorbs`.
Dim set_formula(Kind kind, const Dim& a, const Dim& b, bool (*absorbs)(const Dim& keeper, const Dim& other)) {
  if (a.is_unknown() || b.is_unknown()) return {};
  Dims members;
  for (const Dim& side : {a, b}) {
    const Dims* inner = operands_of(side, kind);
    for (const Dim& next : inner ? std::span<const Dim>(*inner) : std::span(&side, 1)) {
      if (std::ranges::any_of(members, [&](const Dim& member) { return absorbs(member, next); })) continue;
      std::erase_if(members, [&](const Dim& member) { return absorbs(next, member); });
      members.push_back(next);
    }
  }
  if (members.size() == 1) return members[0];
  std::ranges::sort(members, {}, [](const Dim& member) { return to_string(member); });
  return formula(kind, std::move(members));
}

// A broadcast gives `keeper` unless that is 1, so it settles the result if `other` is 1 whenever it is.
bool settles_broadcast(const Dim& keeper, const Dim& other) {
  if (keeper == other || bounds_of(keeper).low > 1) return true;
  if (const Dims* wrapped = operands_of(other, Kind::int32)) return (*wrapped)[0] == keeper;
  const Dims* limits = operands_of(other, Kind::minimum);
  return limits && std::ranges::find(*limits, keeper) != limits->end() &&
         std::ranges::all_of(*limits, [&](const Dim& limit) { return limit == keeper || is_positive(limit); });
}

// Takes the whole multiples of the divisor out, and cancels what the rest shares with it.
Dim divide_by_number(const Dim& dividend, int64_t divisor) {
  Terms whole;
  Terms rest;
  int64_t remainder = 0;
  int64_t shared = divisor;
  for (const Monomial& term : dividend.expression()->terms) {
    if (term.factors.empty() || term.coefficient % divisor == 0) {
      whole.push_back({floor_quotient(term.coefficient, divisor), term.factors});
      if (const int64_t left = term.coefficient % divisor) remainder = left < 0 ? left + divisor : left;
    } else {
      rest.push_back(term);
      shared = std::gcd(shared, term.coefficient);
    }
  }
  const Dim multiples = from_terms(std::move(whole));
  if (rest.empty()) return multiples;
  for (Monomial& term : rest) term.coefficient /= shared;
  const Dim fraction = from_terms(std::move(rest));
  remainder /= shared;
  divisor /= shared;
  // floor((floor(x / m) + r) / n) is floor((x + r * m) / (m * n)), which keeps a chain of strides short.
  const Dims* inner = operands_of(fraction, Kind::quotient);
  if (inner && (*inner)[1].is_number() && saturating_multiply((*inner)[1].number(), divisor) < largest)
    return multiples + floor_div((*inner)[0] + (*inner)[1] * remainder, (*inner)[1] * divisor);
  return multiples + formula(Kind::quotient, {fraction + remainder, divisor});
}

}  // namespace

Dim Dim::symbol(std::string name) { return from_atom({Kind::symbol, std::move(name)}); }

bool Dim::same_expression(const Dim& a, const Dim& b) {
  return a.expression_ == b.expression_ ||
         std::ranges::equal(a.expression_->terms, b.expression_->terms, [](const Monomial& x, const Monomial& y) {
           return x.coefficient == y.coefficient && compare(x.factors, y.factors) == 0;
         });
}

bool Dim::is_non_negative() const { return bounds_of(*this).low >= 0; }

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) {
    int64_t sum = 0;
    if (__builtin_add_overflow(a.number(), b.number(), &sum)) overflow();
    return sum;
  }
  if (a.is_unknown() || b.is_unknown()) return {};
  if (a == 0 || b == 0) return a == 0 ? b : a;
  Terms sum = terms_of(a);
  for (Monomial& term : terms_of(b)) sum.push_back(std::move(term));
  return from_terms(std::move(sum));
}

Dim operator-(const Dim& a, const Dim& b) {
  if (!a.is_number() || !b.is_number()) return b == std::numeric_limits<int64_t>::min() ? Dim() : a + b * -1;
  int64_t difference = 0;
  if (__builtin_sub_overflow(a.number(), b.number(), &difference)) overflow();
  return difference;
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) {
    int64_t result = 0;
    if (__builtin_mul_overflow(a.number(), b.number(), &result)) overflow();
    return result;
  }
  if (a == 0 || b == 0) return 0;
  if (a.is_unknown() || b.is_unknown()) return {};
  if (a == 1 || b == 1) return a == 1 ? b : a;
  Terms result;
  const Terms right_terms = terms_of(b);
  for (const Monomial& left : terms_of(a)) {
    for (const Monomial& right : right_terms) {
      Monomial& term = result.emplace_back();
      if (__builtin_mul_overflow(left.coefficient, right.coefficient, &term.coefficient)) return {};
      std::ranges::merge(left.factors, right.factors, std::back_inserter(term.factors), precedes);
    }
  }
  return from_terms(std::move(result));
}

Dim floor_div(const Dim& a, const Dim& b) {
  if (b == 0) fail(ErrorCode::invalid_input, "a size is divided by zero");
  if (b == 1 || b == -1) return a * b;
  if (a.is_number() && b.is_number()) return floor_quotient(a.number(), b.number());
  if (a.is_unknown() || b.is_unknown()) return {};
  if (b.is_number()) {
    if (b.number() > 0) return divide_by_number(a, b.number());
    return b.number() < -largest ? Dim() : floor_div(a * -1, -b.number());
  }
  const std::optional<Dim> exact = ops::exact_quotient(a, b);
  return exact ? *exact : formula(Kind::quotient, {a, b});
}

Dim ceil_div(const Dim& a, const Dim& b) {
  if (!a.is_number() || !b.is_number()) return floor_div(a + (b - 1), b);
  const Dim quotient = floor_div(a, b);
  return quotient + (b == -1 || a.number() % b.number() == 0 ? 0 : 1);
}

Dim min(const Dim& a, const Dim& b) {
  if (is_at_most(a, b)) return a;
  if (is_at_most(b, a)) return b;
  return set_formula(Kind::minimum, a, b, is_at_most);
}

Dim max(const Dim& a, const Dim& b) {
  if (is_at_most(b, a)) return a;
  if (is_at_most(a, b)) return b;
  return set_formula(Kind::maximum, a, b,
                     [](const Dim& keeper, const Dim& other) { return is_at_most(other, keeper); });
}

std::optional<Dim> broadcast(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (a.is_number() && b.is_number()) return std::nullopt;
  if (a.is_number() || b.is_number()) return a.is_number() ? a : b;
  return set_formula(Kind::broadcast, a, b, settles_broadcast);
}

std::string to_string(const Dim& dim) {
  if (!dim.expression()) return dim.is_number() ? std::to_string(dim.number()) : "?";
  std::string text;
  const Terms& terms = dim.expression()->terms;
  for (auto term = terms.rbegin(); term != terms.rend(); ++term) {
    std::string part = term->coefficient == 1 && !term->factors.empty() ? "" : std::to_string(term->coefficient);
    for (const Factor& factor : term->factors) part += part.empty() ? factor->text : "*" + factor->text;
    text += text.empty() || term->coefficient < 0 ? part : "+" + part;
  }
  return text;
}

bool is_at_most(const Dim& a, const Dim& b) {
  if (bounds_of(a).high <= bounds_of(b).low || a == b) return true;
  if (!a.expression() || !b.expression()) return false;
  const auto is_below = [](const Dim& x, const Dim& y) {
    return bounds_of(x).high <= bounds_of(y).low || (y - x).is_non_negative();
  };
  if (const Dims* limits = operands_of(a, Kind::minimum))
    if (std::ranges::any_of(*limits, [&](const Dim& limit) { return is_below(limit, b); })) return true;
  if (const Dims* limits = operands_of(b, Kind::maximum))
    if (std::ranges::any_of(*limits, [&](const Dim& limit) { return is_below(a, limit); })) return true;
  return (b - a).is_non_negative();
}

// Long division: the leading term of what is left has to be a multiple of the divisor's.
std::optional<Dim> ops::exact_quotient(const Dim& a, const Dim& b) {
  if (b.is_unknown() || b == 0) return std::nullopt;
  const Monomial divisor = terms_of(b).back();
  Dim quotient = 0;
  Dim left = a;
  for (std::size_t step = 0; step <= most_terms && !left.is_unknown() && !quotient.is_unknown(); ++step) {
    if (left == 0) return quotient;
    const Monomial leading = terms_of(left).back();
    if (leading.coefficient < -largest || leading.coefficient % divisor.coefficient != 0 ||
        !std::ranges::includes(leading.factors, divisor.factors, precedes))
      break;
    Monomial next{leading.coefficient / divisor.coefficient, {}};
    std::ranges::set_difference(leading.factors, divisor.factors, std::back_inserter(next.factors), precedes);
    const Dim part = from_terms({std::move(next)});
    quotient = quotient + part;
    left = left - part * b;
  }
  return std::nullopt;
}

Dim ops::wrap_to_int32(const Dim& dim) {
  if (dim.is_number()) return static_cast<std::int32_t>(dim.number());
  const Bounds bounds = bounds_of(dim);
  const bool fits = bounds.low >= std::numeric_limits<int>::min() && bounds.high <= std::numeric_limits<int>::max();
  return fits || dim.is_unknown() ? dim : formula(Kind::int32, {dim});
}

void ops::learn_not_zero(const Dim& size) {
  if (!size.expression() || size.expression()->terms.size() != 1) return;
  for (const Factor& factor : size.expression()->terms[0].factors) {
    if (factor->kind == Kind::symbol) factor->is_known_positive = true;
    if (factor->kind == Kind::quotient || factor->kind == Kind::int32) learn_not_zero(factor->operands[0]);
    const bool is_zero_with_any =
        factor->kind == Kind::broadcast || (factor->kind == Kind::minimum && bounds_of(*factor).low >= 0);
    if (is_zero_with_any) std::ranges::for_each(factor->operands, learn_not_zero);
  }
}

}  // namespace isonnx
