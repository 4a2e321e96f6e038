#pragma once

// The flags that several commands share.

#include <oneapi/tbb/global_control.h>

#include <isonnx/session.hpp>
#include <map>

#include "tools/command_line.hpp"
#include "tools/files.hpp"

namespace isonnx::tool {

/// `first`, followed by `second`.
Options operator+(Options first, const Options& second);

/// What every command but `fuzz` takes: `--json`, and the limits.
struct CommonFlags {
  Options options();
  Limits limits() const;

  bool json = false;

 private:
  std::uint64_t memory_mb_ = 0;
  std::uint64_t nesting_ = Limits().nesting;
  std::uint64_t rank_ = Limits().rank;
  std::uint64_t nodes_ = Limits().nodes;
};

std::vector<Port> input_ports(const Model& model);

Level parse_level(std::string_view name);

/// `--shape`.
class ShapeFlags {
 public:
  Option option(std::string help);
  std::map<std::string, Shape> shapes() const;

 private:
  std::vector<std::string> assignments_;
};

/// How a model runs: `--level`, `--threads`, `--isa` and `--seed`.
class SessionFlags {
 public:
  explicit SessionFlags(Level default_level = Level::exact) : default_level_(default_level) {}

  Options options();
  bool names_a_level() const { return !level_.empty(); }
  /// Also lets oneTBB start that many threads, and at least `least_threads`, for as long as this object lives.
  SessionOptions session_options(const Limits& limits, std::uint64_t least_threads = 0);

 private:
  Level default_level_;
  std::string level_;
  std::uint64_t threads_ = 0;
  std::string isa_;
  std::uint64_t seed_ = 0;
  std::optional<tbb::global_control> parallelism_;
};

/// What a model runs on: `--input`, `--inputs` and `--shape`.
class InputFlags {
 public:
  Options options();
  /// Without `--shape`, and with `--inputs` for any number of samples.
  Options sample_options();
  /// The inputs in the files that were named.
  Inputs read(const std::vector<Port>& ports, const Limits& limits, Files& files) const;
  /// The same for each sample in the folders; one, if only files were named; else none.
  std::vector<Inputs> read_samples(const Model& model, const Limits& limits, Files& files) const;
  /// The same, but with no file or with `--shape`, the inputs that are left are made up, and a notice says so.
  Inputs read_or_make(const std::vector<Port>& ports, const SessionOptions& options, Files& files);
  /// Whether `read_or_make` has made up any input.
  bool has_made_up() const { return has_made_up_; }
  bool names_files() const { return !feeds_.empty() || !folders_.empty(); }

  ShapeFlags shapes;

 private:
  Inputs read_feeds(const std::vector<Port>& ports, const Limits& limits, Files& files) const;

  std::vector<std::string> feeds_;
  std::vector<std::string> folders_;
  bool has_made_up_ = false;
};

}  // namespace isonnx::tool
