#pragma once

#include <isonnx/session.hpp>

#include "tools/json.hpp"

namespace isonnx::tool {

/// The steps of a run, each with its median time over several runs.
class Profile {
 public:
  Profile(const Session& session, const Inputs& inputs, std::size_t runs);

  double flops() const;
  bool has_step(std::string_view op_type) const;
  /// Prints a table of the steps, and one of the operators.
  void print() const;
  /// Those tables, as the members "steps" and "operators".
  JsonObject json() const;
  /// Writes the last run as a trace that Perfetto and Chrome's about:tracing open.
  void write_trace(const std::filesystem::path& path) const;

 private:
  struct Total {
    std::string op_type;
    std::size_t steps = 0;
    double duration_us = 0;
    double flops = 0;
  };

  /// The slowest first.
  std::vector<Total> by_operator() const;

  std::vector<ProfileEntry> steps_;
  std::vector<ProfileEntry> last_run_;
};

/// The middle one of some values, or the mean of the middle two.
double median(std::vector<double> values);

}  // namespace isonnx::tool
