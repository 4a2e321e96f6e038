#include "tools/profile.hpp"

#include <algorithm>
#include <isonnx/io.hpp>
#include <map>

#include "tools/terminal.hpp"

namespace isonnx::tool {
namespace {

double gflops(double flops, double duration_us) { return duration_us > 0 ? flops / duration_us / 1e3 : 0; }

std::string rate_text(double flops, double duration_us) {
  return flops > 0 ? fixed(gflops(flops, duration_us), 1) : "";
}

}  // namespace

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Profile::Profile(const Session& session, const Inputs& inputs, std::size_t runs) {
  std::vector<std::vector<double>> durations;
  for (std::size_t run = 0; run < runs; ++run) {
    last_run_.clear();
    session.run(inputs, {.run_number = 0, .profile = &last_run_});
    durations.resize(last_run_.size());
    for (std::size_t i = 0; i < last_run_.size(); ++i) durations[i].push_back(last_run_[i].duration_us);
  }
  steps_ = last_run_;
  for (std::size_t i = 0; i < steps_.size(); ++i) steps_[i].duration_us = median(std::move(durations[i]));
}

double Profile::flops() const {
  double total = 0;
  for (const ProfileEntry& step : steps_) total += step.flops;
  return total;
}

bool Profile::has_step(std::string_view op_type) const {
  return std::ranges::count(steps_, op_type, &ProfileEntry::op_type) > 0;
}

std::vector<Profile::Total> Profile::by_operator() const {
  std::map<std::string, std::size_t> positions;
  std::vector<Total> totals;
  for (const ProfileEntry& step : steps_) {
    const auto [position, is_new] = positions.try_emplace(step.op_type, totals.size());
    if (is_new) totals.push_back({step.op_type});
    Total& total = totals[position->second];
    ++total.steps;
    total.duration_us += step.duration_us;
    total.flops += step.flops;
  }
  std::ranges::sort(totals, std::greater(), &Total::duration_us);
  return totals;
}

void Profile::print() const {
  double all_us = 1e-9;
  for (const ProfileEntry& step : steps_) all_us += step.duration_us;
  const auto share = [&](double duration_us) { return fixed(100 * duration_us / all_us, 1) + "%"; };
  Table table("rlrrrlll");
  table.row("step", "operator", "us", "share", "GFLOP/s", "schedule", "output", "name");
  for (std::size_t number = 0; const ProfileEntry& step : steps_)
    table.row(number++, step.op_type, fixed(step.duration_us, 1), share(step.duration_us),
              rate_text(step.flops, step.duration_us), step.schedule, step.output, step.name);
  table.print();
  tool::print();
  table = Table("lrrrr");
  table.row("operator", "steps", "us", "share", "GFLOP/s");
  for (const Total& total : by_operator())
    table.row(total.op_type, total.steps, fixed(total.duration_us, 1), share(total.duration_us),
              rate_text(total.flops, total.duration_us));
  table.print();
}

JsonObject Profile::json() const {
  JsonArray steps;
  for (const ProfileEntry& step : steps_)
    steps.emplace_back(JsonObject{{"operator", step.op_type},
                                  {"name", step.name},
                                  {"output", step.output},
                                  {"schedule", step.schedule},
                                  {"us", step.duration_us},
                                  {"gflops", gflops(step.flops, step.duration_us)}});
  JsonArray operators;
  for (const Total& total : by_operator())
    operators.emplace_back(JsonObject{{"operator", total.op_type},
                                      {"steps", total.steps},
                                      {"us", total.duration_us},
                                      {"gflops", gflops(total.flops, total.duration_us)}});
  return {{"steps", steps}, {"operators", operators}};
}

void Profile::write_trace(const std::filesystem::path& path) const {
  JsonArray events;
  for (const ProfileEntry& step : last_run_) {
    JsonObject details = {
        {"name", step.name}, {"output", step.output}, {"gflops", gflops(step.flops, step.duration_us)}};
    events.emplace_back(JsonObject{{"name", step.op_type},
                                   {"ph", "X"},
                                   {"pid", 1},
                                   {"tid", 1},
                                   {"ts", step.start_us},
                                   {"dur", step.duration_us},
                                   {"args", details}});
  }
  write_file(path, json_text(JsonObject{{"traceEvents", events}}));
}

}  // namespace isonnx::tool
