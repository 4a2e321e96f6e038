#pragma once

#include "lib/verify/proof/prover.hpp"
#include "lib/verify/trials.hpp"

namespace isonnx::verification {

struct AimedResult {
  /// The trial on which the models differ.
  std::optional<Trial> witness{};
  std::size_t trials = 0;
  std::vector<std::string> unreached{};
};

/// Works back from what a proof left open to inputs that reach it. It starts from `seeds`, on each of which A runs.
AimedResult aim(const Model& a, const Model& b, const std::vector<Port>& ports, Remainder& remainder,
                const std::vector<Inputs>& seeds, const VerifyOptions& options, Clock::time_point deadline);

/// The subgraphs that none of `seeds` enters.
std::vector<std::string> unreached_by(const Model& a, const Model& b, Remainder& remainder,
                                      const std::vector<Inputs>& seeds, const VerifyOptions& options);

}  // namespace isonnx::verification
