#pragma once

#include <atomic>
#include <isonnx/stand_in.hpp>

#include "compat/entry.hpp"

struct OrtEnv {
  /// For the sessions that have no threads of their own.
  int threads = 0;
};

struct OrtSessionOptions {
  struct Dimension {
    std::string name;
    std::int64_t size;
    bool is_denotation;
  };

  isonnx::Level level = isonnx::Level::exact;
  int threads = 0;
  bool has_own_threads = true;
  std::string optimized_path;
  std::optional<std::string> profile_prefix;
  std::map<std::string, std::string> entries;
  std::vector<Dimension> dimensions;
  std::map<std::string, isonnx::Tensor> initializers;
};

struct OrtRunOptions {
  std::atomic<bool> is_terminated = false;
  std::map<std::string, std::string, std::less<>> entries;
  // These are only kept to be read back.
  int log_severity = -1;
  int log_verbosity = 0;
  std::string tag;
};
