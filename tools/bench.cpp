#include <fstream>
#include <iostream>
#include <isonnx/peak.hpp>

#include "tools/commands.hpp"
#include "tools/flags.hpp"
#include "tools/profile.hpp"
#include "tools/terminal.hpp"

namespace isonnx::tool {
namespace {

using Clock = std::chrono::steady_clock;

double ms_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

// getrusage would not do: its peak starts from that of the parent process.
double peak_rss_mb() {
  std::ifstream status("/proc/self/status");
  double kilobytes = 0;
  for (std::string word; status >> word && word != "VmHWM:";) continue;
  status >> kilobytes;
  return kilobytes / 1024;
}

double timed_run(const Session& session, const Inputs& inputs) {
  const auto begin = Clock::now();
  session.run(inputs, {.run_number = 0});  // other draws could mean other work
  return ms_since(begin);
}

// Another program can then alternate short turns of ours with those of a peer, which meet the same noise.
void take_turns(const Session& session, const Inputs& inputs) {
  for (double seconds = 0; std::cin >> seconds; std::fflush(stdout)) {
    timed_run(session, inputs);  // brings the weights back into the caches
    std::vector<double> times;
    for (double total = 0; times.size() < 3 || total < 1000 * seconds; total += times.back())
      times.push_back(timed_run(session, inputs));
    print(json_text(JsonObject{{"median_ms", median(times)}, {"min_ms", std::ranges::min(times)}}));
  }
  if (!std::cin.eof()) fail(ErrorCode::invalid_argument, "--paced: each line of input must be a number of seconds");
}

class Bench {
 public:
  Options options() {
    return Options{{"MODEL", &model_, "", "An ONNX file"},
                   {"--runs", &runs_, "N", "How many runs to time (default: a second's worth, and at least 5)"},
                   {"--profile", &profile_, "", "Give the time and GFLOP/s of each step and each operator"},
                   {"--trace", &trace_, "FILE", "Write a Chrome trace of one run"},
                   {"--paced", &is_paced_, "", "Time more runs for each number of seconds that standard input gives"},
                   {"--peak", &peak_, "", "Measure the FMA peak of one core; this needs no MODEL"}} +
           inputs_.options() + session_.options() + common_.options();
  }

  Status operator()() {
    if (model_.empty() && !peak_) fail(ErrorCode::invalid_argument, "bench needs a MODEL, or --peak; see --help");
    if (model_.empty() && (profile_ || !trace_.empty()))
      fail(ErrorCode::invalid_argument, "--profile and --trace need a MODEL");
    require_file_name("--trace", trace_);
    const SessionOptions options = session_.session_options(common_.limits());
    const Isa isa = options.isa.value_or(supported_isas().back());
    note("isa", to_string(isa), "instruction set", to_string(isa));
    std::optional<Profile> profile;
    if (!model_.empty()) profile = measure(options);
    if (peak_) {
      const double peak = measure_fma_peak(isa);
      note("fma_peak_gflops", peak, "FMA peak of a core", fixed(peak, 1) + " GFLOP/s");
    }
    if (profile && !trace_.empty()) profile->write_trace(trace_);
    if (common_.json) {
      if (profile && profile_)
        for (auto& member : profile->json()) figures_.push_back(std::move(member));
      print(json_text(figures_));
      return success;
    }
    if (profile && profile_) {
      profile->print();
      print();
    }
    table_.print();
    return success;
  }

 private:
  void note(std::string key, Json value, std::string_view label, std::string_view text) {
    figures_.push_back({std::move(key), std::move(value)});
    table_.row(label, text);
  }

  void note_ms(std::string key, std::string_view label, double ms) {
    note(std::move(key), ms, label, fixed(ms, 3) + " ms");
  }

  Profile measure(const SessionOptions& options) {
    Progress progress("loading " + model_);
    const auto start = Clock::now();
    Files files;
    const Session session = files.session(model_, options);
    const double load_ms = ms_since(start);
    progress.clear();
    const Inputs inputs = inputs_.read_or_make(session.inputs(), options, files);
    if (!trace_.empty()) files.read.require_spared(trace_);
    if (is_paced_) files.require_unread_standard_input();
    const double first_ms = timed_run(session, inputs);
    timed_run(session, inputs);  // The first run plans the memory, and the second touches it.
    std::vector<double> times;
    for (double total = 0; runs_ > 0 ? times.size() < runs_ : times.size() < 5 || total < 1000; total += times.back()) {
      if (progress.is_due()) progress.show(join_text("run ", times.size() + 1));
      times.push_back(timed_run(session, inputs));
    }
    if (is_paced_) take_turns(session, inputs);
    const double rss = peak_rss_mb();
    Profile profile(session, inputs, profile_ ? std::min<std::size_t>(times.size(), 100) : 1);
    const double gflop = profile.flops() / 1e9;
    const double median_ms = median(times);
    note("level", to_string(options.level), "level", to_string(options.level));
    note("threads", session.threads(), "threads", join_text(session.threads()));
    note("runs", times.size(), "runs", join_text(times.size()));
    note_ms("load_ms", "load", load_ms);
    note_ms("first_ms", "first run", first_ms);
    note_ms("median_ms", "median", median_ms);
    note_ms("min_ms", "fastest", std::ranges::min(times));
    note("gflop", gflop, "work",
         join_text(fixed(gflop, 3), " GFLOP, at ", fixed(1e3 * gflop / median_ms, 1), " GFLOP/s"));
    note("peak_rss_mb", rss, "peak memory", fixed(rss, 1) + " MiB");
    if (options.level != Level::relaxed && gflop > 0 && profile.has_step("DequantizeLinear"))
      note("may_run_in_integers", true, "note",
           "quantized products run in float32; --level relaxed runs them in integers");
    return profile;
  }

  std::string model_;
  std::uint64_t runs_ = 0;
  bool profile_ = false;
  std::string trace_;
  bool is_paced_ = false;
  bool peak_ = false;
  InputFlags inputs_;
  SessionFlags session_;
  CommonFlags common_;
  JsonObject figures_;
  Table table_{"ll"};
};

}  // namespace

Command bench_command() { return command_of<Bench>("bench", "Time a model"); }

}  // namespace isonnx::tool
