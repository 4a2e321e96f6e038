#pragma once

// What `verify` and `optimize --verify` share.

#include <isonnx/verify.hpp>

#include "tools/flags.hpp"
#include "tools/json.hpp"
#include "tools/terminal.hpp"

namespace isonnx::tool {

/// The flags that say what to compare on, and how.
class VerifyFlags {
 public:
  Options options();
  bool are_given() const {
    return rtol_ || atol_ || !kinds_.empty() || rounds_ > 0 || !repro_.empty() || effort_ || !ties_.empty() ||
           steps_ > 0 || inputs.names_files();
  }

  /// The result tells `progress` what is going on.
  VerifyOptions verify_options(const Model& model, const Limits& limits, Files& files, Progress& progress,
                               std::size_t default_rounds) const;

  /// Writes the repro, if one was asked for and there is one.
  void save(const Verdict& verdict, const ReadFiles& read) const;

  InputFlags inputs;

 private:
  std::optional<double> rtol_;
  std::optional<double> atol_;
  std::vector<std::string> kinds_;
  std::uint64_t rounds_ = 0;
  std::string repro_;
  std::optional<double> effort_;
  std::vector<std::string> ties_;
  std::uint64_t steps_ = 0;
};

/// At most some decades.
std::chrono::milliseconds duration_of(double seconds);

Json verdict_json(const Verdict& verdict);

}  // namespace isonnx::tool
