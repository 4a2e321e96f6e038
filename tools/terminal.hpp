#pragma once

// All that the command prints goes through here, so that no name from a model can drive the terminal.

#include <chrono>
#include <isonnx/detail/text.hpp>
#include <isonnx/printable.hpp>
#include <string>
#include <vector>

namespace isonnx::tool {

/// Writes one line to standard output.
void print_line(std::string_view line);
/// The same for each line of `text`.
void print_lines(std::string_view text);

template <class... Parts>
void print(const Parts&... parts) {
  print_line(join_text(parts...));
}

/// Writes one line to standard error, after the program's name.
void print_notice(std::string_view line);

/// `number` with so many digits after the point.
std::string fixed(double number, int decimals);

/// Such as "1.5 MiB".
std::string size_text(std::uint64_t bytes);

/// Rows printed in aligned columns.
class Table {
 public:
  /// `alignment` has an 'l' or an 'r' for each column.
  explicit Table(std::string alignment) : alignment_(std::move(alignment)) {}

  template <class... Cells>
  void row(const Cells&... cells) {
    rows_.push_back({printable(join_text(cells))...});
  }

  void print() const;

 private:
  std::string alignment_;
  std::vector<std::vector<std::string>> rows_;
};

/// A line on standard error that says what is going on. It shows only on a terminal, and goes with this object.
class Progress {
 public:
  Progress() = default;
  explicit Progress(std::string_view text) { show(text); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  /// Replaces the line.
  void show(std::string_view text);
  /// Whether the line is old enough to be worth replacing.
  bool is_due() const { return std::chrono::steady_clock::now() >= next_; }
  void clear();

 private:
  bool is_shown_ = false;
  std::chrono::steady_clock::time_point next_;
};

}  // namespace isonnx::tool
