#include "compat/profile.hpp"

#include <fstream>
#include <nlohmann/json.hpp>

namespace isonnx::compat {

bool Profile::is_on() const {
  const std::scoped_lock lock(mutex_);
  return prefix_.has_value();
}

std::uint64_t Profile::start_ns() const {
  return static_cast<std::uint64_t>(std::chrono::nanoseconds(date_.time_since_epoch()).count());
}

void Profile::add_run(Clock::time_point start, std::vector<ProfileEntry> steps) {
  const std::scoped_lock lock(mutex_);
  for (ProfileEntry& step : steps) {
    step.start_us += std::chrono::duration<double, std::micro>(start - origin_).count();
    steps_.push_back(std::move(step));
  }
}

std::string Profile::end() {
  using nlohmann::json;
  const std::scoped_lock lock(mutex_);
  if (!prefix_) return {};
  json events = json::array();
  for (const ProfileEntry& step : steps_)
    events.push_back({{"cat", "Node"},
                      {"name", step.name},
                      {"pid", 0},
                      {"tid", 0},
                      {"ph", "X"},
                      {"ts", step.start_us},
                      {"dur", step.duration_us},
                      {"args", {{"op_name", step.op_type}, {"output", step.output}}}});
  std::string path = join_text(*prefix_, "_", start_ns(), ".json");
  if (!(std::ofstream(path) << events.dump(-1, ' ', false, json::error_handler_t::replace) << std::flush))
    fail(ErrorCode::io, path, ": cannot write the profile");
  prefix_.reset();
  steps_.clear();
  return path;
}

}  // namespace isonnx::compat
