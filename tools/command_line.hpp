#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace isonnx::tool {

/// A flag such as "--threads", or a positional argument such as "MODEL".
struct Option {
  std::string name;
  /// Where its value goes. A `bool` takes none, and a vector may be given many times.
  std::variant<bool*, std::string*, std::vector<std::string>*, std::uint64_t*, std::optional<double>*> target;
  /// What the help calls the value. Alternatives, as in "npy|pb", are the only values allowed. With a comma, as in
  /// "A,B", values are split at commas.
  std::string value;
  std::string help;
  bool is_required = false;
};

using Options = std::vector<Option>;

/// The exit statuses.
enum Status { success = 0, comparison_failed = 1, bad_input = 2 };

/// One word of the command, such as "run". `action` owns what the options point to.
struct Command {
  std::string name;
  std::string summary;
  Options options;
  std::function<Status()> action;
};

/// The command for a class with `Options options()` and `Status operator()()`.
template <class Action>
Command command_of(std::string name, std::string summary) {
  const auto action = std::make_shared<Action>();
  return {std::move(name), std::move(summary), action->options(), [action] { return (*action)(); }};
}

/// Fills in the options of the command that the arguments name, and runs it. Throws on wrong usage.
Status dispatch(const std::vector<Command>& commands, const std::string& version, int argc, char** argv);

}  // namespace isonnx::tool
