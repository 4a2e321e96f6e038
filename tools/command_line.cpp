// The only file that includes CLI11, which is slow to compile.

#include "tools/command_line.hpp"

#include <CLI/CLI.hpp>
#include <isonnx/error.hpp>

namespace isonnx::tool {
namespace {

// In decimal, and not NaN: CLI11 alone would read 010 as 8.
const CLI::Validator not_negative(
    [](std::string& text) {
      if (text.size() > 1 && text.find_first_not_of("0123456789") == std::string::npos)
        text.erase(0, std::min(text.find_first_not_of('0'), text.size() - 1));
      double number = -1;
      const bool fits = CLI::detail::lexical_cast(text, number) && number >= 0 && !text.starts_with('-');
      return fits ? std::string() : "it takes a number that is not negative, got '" + text + "'";
    },
    "");

void add_option(CLI::App& app, const Option& option) {
  const auto add = [&]<class Target>(Target* target) {
    if constexpr (std::is_same_v<Target, bool>) {
      app.add_flag(option.name, *target, option.help);
    } else {
      CLI::Option* added = app.add_option(option.name, *target, option.help);
      added->type_name(option.value)->required(option.is_required);
      if constexpr (std::is_same_v<Target, std::vector<std::string>>) {
        added->allow_extra_args(!option.name.starts_with('-'));
        if (option.value.find(',') != std::string::npos) added->delimiter(',');
      } else {
        added->take_last();
        if (!std::is_same_v<Target, std::string>) added->transform(not_negative);
      }
      if (option.value.find('|') != std::string::npos)
        added->check(CLI::IsMember(CLI::detail::split(option.value, '|')).description(""));
    }
  };
  std::visit(add, option.target);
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
