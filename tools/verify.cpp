#include <isonnx/io.hpp>

#include "tools/commands.hpp"
#include "tools/flags.hpp"
#include "tools/verdict.hpp"

namespace isonnx::tool {
namespace {

// The most that `verify_determinism` asks for.
constexpr std::uint64_t most_threads = 7;

class Verify {
 public:
  Options options() {
    return Options{{"A", &a_, "", "An ONNX file", true},
                   {"B", &b_, "", "The file to compare with it (default: A itself, run in other ways)"}} +
           verify_.options() +
           Options{{"--empty-axes", &tries_empty_axes_, "", "Also give dynamic axes the size 0"},
                   {"--mixes-samples", &mixes_samples_, "", "Do not compare a batch with its samples"},
                   {"--timeout", &timeout_, "SECONDS", "A run that takes longer has failed (default: 120)"},
                   verify_.inputs.shapes.option("The shape of a made-up input")} +
           session_.options() + common_.options();
  }

  Status operator()() {
    const Limits limits = common_.limits();
    Progress progress("loading " + a_);
    Files files;
    const Model a = files.model(a_, limits);
    VerifyOptions options = verify_.verify_options(a, limits, files, progress, b_.empty() ? 3 : VerifyOptions().rounds);
    options.shapes = verify_.inputs.shapes.shapes();
    options.tries_empty_axes = tries_empty_axes_;
    options.checks_batches = !mixes_samples_;
    options.session = session_.session_options(limits, b_.empty() ? most_threads : 0);
    if (timeout_) options.timeout = duration_of(*timeout_);

    const Verdict verdict = b_.empty() ? verify_determinism(a, options) : verify(a, files.model(b_, limits), options);
    progress.clear();
    print_lines(common_.json ? json_text(verdict_json(verdict)) : to_string(verdict));
    verify_.save(verdict, files.read);
    return verdict.differs() ? comparison_failed : success;
  }

 private:
  std::string a_;
  std::string b_;
  bool tries_empty_axes_ = false;
  bool mixes_samples_ = false;
  std::optional<double> timeout_;
  VerifyFlags verify_;
  SessionFlags session_{Level::none};
  CommonFlags common_;
};

}  // namespace

Command verify_command() {
  return command_of<Verify>("verify",
                            "Prove two models equal, or find an input on which they, or two ways to run one, differ");
}

}  // namespace isonnx::tool
