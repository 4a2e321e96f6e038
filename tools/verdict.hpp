#pragma once

// What `verify` and `optimize --verify` share.

#include <isonnx/verify.hpp>

#include "tools/command_line.hpp"
#include "tools/json.hpp"
#include "tools/terminal.hpp"

namespace isonnx::tool {

/// `--rtol`, `--atol`, `--kinds`, `--rounds` and `--repro`.
class VerifyFlags {
 public:
  Options options();
  bool are_given() const { return rtol_ || atol_ || !kinds_.empty() || rounds_ > 0 || !repro_.empty(); }

  /// The result tells `progress` what is going on.
  VerifyOptions verify_options(Progress& progress, std::size_t default_rounds) const;

  /// Writes the repro, if one was asked for and there is one.
  void save(const Verdict& verdict, const ReadFiles& read) const;

 private:
  std::optional<double> rtol_;
  std::optional<double> atol_;
  std::vector<std::string> kinds_;
  std::uint64_t rounds_ = 0;
  std::string repro_;
};

Json verdict_json(const Verdict& verdict);

}  // namespace isonnx::tool
