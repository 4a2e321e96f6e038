#include "lib/verify/aim/prober.hpp"

#include "lib/verify/taps.hpp"

namespace isonnx::verification {
namespace {

// A made-up size or count may ask for any amount.
SessionOptions frugal(SessionOptions options) {
  options.limits.memory = std::min(memory_budget(options.limits), std::size_t{1} << 30);
  return options;
}

}  // namespace

Prober::Prober(const Model& a, const Model& b, Remainder& remainder, const Aims& aims, const VerifyOptions& options,
               Clock::time_point deadline)
    : options_(options),
      deadline_(deadline),
      longest_run_((deadline - Clock::now()) / 8),
      a_(a, frugal(options.session)),
      b_(b, frugal(options.session)),
      readings_(aims.goals.size()),
      reached_(aims.goals.size()) {
  SessionOptions as_written = frugal(options.session);
  as_written.level = Level::none;
  for (std::size_t side = 0; side < 2; ++side) {
    if (std::ranges::count(aims.goals, side, &Goal::side) == 0) continue;
    Taps taps;
    for (std::size_t i = 0; i < aims.goals.size(); ++i) {
      const Goal& goal = aims.goals[i];
      std::vector<Value*> values = {goal.value, goal.other};
      std::erase(values, nullptr);
      if (goal.side == side)
        taps.watch(*goal.place, values, [this, &goal, i](const ComputeContext& context) {
          readings_[i].add(goal, context);
          reached_[i] = true;
        });
    }
    watched_.push_back(taps.session(remainder.models[side], as_written));
  }
}

Outputs Prober::run(const Session& session, const Inputs& inputs) const {
  return session.run(inputs, {.run_number = 0, .deadline = Clock::now() + longest_run_});
}

Readings Prober::read(const Inputs& inputs) {
  std::ranges::fill(readings_, Reading());
  for (const Session& session : watched_) {
    try {
      run(session, inputs);
    } catch (const Error&) {  // what it got to has been read
    }
  }
  return readings_;
}

std::optional<Readings> Prober::probe(const Inputs& inputs) {
  if (options_.progress) options_.progress(join_text("aimed trial ", trials_ + 1));
  const Clock::time_point start = Clock::now();
  bool is_too_costly = false;
  const auto noting_cost = [&](const Session& session) {
    return [&](const Inputs& given) {
      try {
        return run(session, given);
      } catch (const Error& error) {
        is_too_costly = error.code() == ErrorCode::cancelled || error.code() == ErrorCode::limit_exceeded;
        throw;
      }
    };
  };
  std::optional<Readings> readings;
  try {
    Trial trial = {InputKind::aimed, inputs, noting_cost(a_)(inputs)};
    const bool differs = departure(noting_cost(b_), trial, options_.tolerance).has_value();
    if (!is_too_costly) {
      ++trials_;
      if (differs) witness_ = std::move(trial);
      readings = read(inputs);
    }
  } catch (const Error&) {  // A does not take these inputs
  }
  was_slow_ = is_too_costly || Clock::now() - start > longest_run_ / 4;
  return readings;
}

}  // namespace isonnx::verification
