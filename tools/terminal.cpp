#include "tools/terminal.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace isonnx::tool {
namespace {

std::size_t width_of(std::string_view text) {
  const auto starts_character = [](unsigned char byte) { return (byte & 0xc0) != 0x80; };
  return static_cast<std::size_t>(std::ranges::count_if(text, starts_character));
}

}  // namespace

void print_line(std::string_view line) { std::puts(printable(line).c_str()); }

void print_lines(std::string_view text) {
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find('\n', start), text.size());
    print_line(text.substr(start, end - start));
    start = end + 1;
  }
}

void print_notice(std::string_view line) {
  std::fflush(stdout);
  std::fprintf(stderr, "isonnx: %s\n", printable(line).c_str());
}

std::string fixed(double number, int decimals) {
  char text[64];
  std::snprintf(text, sizeof text, "%.*f", decimals, number);
  return text;
}

std::string size_text(std::uint64_t bytes) {
  if (bytes < 1024) return join_text(bytes, " B");
  auto size = static_cast<double>(bytes) / 1024;
  std::string_view prefixes = "KMGT";
  for (; size >= 1024 && prefixes.size() > 1; size /= 1024) prefixes.remove_prefix(1);
  return join_text(fixed(size, 1), " ", prefixes.front(), "iB");
}

void Table::print() const {
  // One very long name should not push all other rows off the screen.
  constexpr std::size_t widest_padded = 48;
  std::vector<std::size_t> widths(alignment_.size());
  for (const std::vector<std::string>& row : rows_)
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::clamp(width_of(row[i]), widths[i], widest_padded);
  for (const std::vector<std::string>& row : rows_) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - std::min(widths[i], width_of(row[i])), ' ');
      line += alignment_[i] == 'r' ? padding + row[i] : row[i] + padding;
      line += "  ";
    }
    print_line(line.erase(line.find_last_not_of(' ') + 1));
  }
}

void Progress::show(std::string_view text) {
  next_ = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
  if (!isatty(STDERR_FILENO)) return;
  std::fflush(stdout);
  std::fprintf(stderr, "\r%s\x1b[K", printable(text.substr(0, 76)).c_str());
  is_shown_ = true;
}

void Progress::clear() {
  if (is_shown_) std::fputs("\r\x1b[K", stderr);
  is_shown_ = false;
}

}  // namespace isonnx::tool
