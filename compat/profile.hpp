#pragma once

#include <isonnx/session.hpp>
#include <mutex>

namespace isonnx::compat {

/// The times of a session's steps, as a Chrome trace. Any thread may add to it.
class Profile {
 public:
  using Clock = std::chrono::steady_clock;

  /// Without a prefix for its file, it is off.
  explicit Profile(std::optional<std::string> prefix) : prefix_(std::move(prefix)) {}

  bool is_on() const;
  /// Since the epoch.
  std::uint64_t start_ns() const;
  void add_run(Clock::time_point start, std::vector<ProfileEntry> steps);
  /// Writes the file and returns its name, or nothing if it is off. It is off from then on.
  std::string end();

 private:
  mutable std::mutex mutex_;
  std::optional<std::string> prefix_;
  std::chrono::system_clock::time_point date_ = std::chrono::system_clock::now();
  Clock::time_point origin_ = Clock::now();
  std::vector<ProfileEntry> steps_;
};

}  // namespace isonnx::compat
