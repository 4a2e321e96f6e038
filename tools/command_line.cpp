// The only file that includes CLI11, which is slow to compile.

#include "tools/command_line.hpp"

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>
#include <isonnx/error.hpp>

namespace isonnx::tool {
namespace {

template <class Number>
Number parse_number(const Option& option, const std::string& text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_nan = std::isnan(static_cast<double>(number));
  if (error != std::errc() || end != text.data() + text.size() || text.starts_with('-') || is_nan)
    fail(ErrorCode::invalid_argument, option.name, " takes a number that is not negative, got '", text, "'");
  return number;
}

void store(const Option& option, const std::vector<std::string>& values) {
  const std::string& last = values.back();
  if (option.value.find('|') != std::string::npos &&
      (last.find('|') != std::string::npos || ("|" + option.value + "|").find("|" + last + "|") == std::string::npos))
    fail(ErrorCode::invalid_argument, option.name, " takes ", option.value, ", got '", last, "'");
  if (const auto* text = std::get_if<std::string*>(&option.target)) **text = last;
  if (const auto* list = std::get_if<std::vector<std::string>*>(&option.target)) **list = values;
  if (const auto* count = std::get_if<std::uint64_t*>(&option.target))
    **count = parse_number<std::uint64_t>(option, last);
  if (const auto* real = std::get_if<std::optional<double>*>(&option.target))
    **real = parse_number<double>(option, last);
}

void add_option(CLI::App& app, const Option& option) {
  if (const auto* flag = std::get_if<bool*>(&option.target)) {
    app.add_flag_callback(option.name, [flag] { **flag = true; }, option.help);
    return;
  }
  const CLI::callback_t callback = [&option](const CLI::results_t& values) {
    store(option, values);
    return true;
  };
  CLI::Option* added = app.add_option(option.name, callback, option.help);
  added->type_name(option.value)->required(option.is_required);
  const bool is_list = std::holds_alternative<std::vector<std::string>*>(option.target);
  added->multi_option_policy(is_list ? CLI::MultiOptionPolicy::TakeAll : CLI::MultiOptionPolicy::TakeLast);
  if (is_list && !option.name.starts_with('-')) added->expected(1, -1)->allow_extra_args();
  if (option.value.find(',') != std::string::npos) added->delimiter(',');
}

}  // namespace

Status dispatch(const std::vector<Command>& commands, const std::string& version, int argc, char** argv) {
  CLI::App app("Loads, optimizes and runs ONNX models on the CPU: the same bits, at full speed.", "isonnx");
  app.set_version_flag("--version", "isonnx " + version);
  app.require_subcommand(0, 1);
  for (const Command& command : commands) {
    CLI::App* word = app.add_subcommand(command.name, command.summary);
    for (const Option& option : command.options) add_option(*word, option);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() != 0) fail(ErrorCode::invalid_argument, error.what(), "; see --help");
    app.exit(error);
    return success;
  }
  for (const Command& command : commands)
    if (app.got_subcommand(command.name)) return command.action();
  std::cerr << app.help();
  return bad_input;
}

}  // namespace isonnx::tool
