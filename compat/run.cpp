#include <thread>

#include "compat/session.hpp"

namespace isonnx::compat {
namespace {

bool overlap(const Datum& a, const Tensor& b) {
  if (!a.is_tensor()) return false;
  const std::less before;
  return before(a.tensor().bytes(), b.bytes() + b.byte_size()) &&
         before(b.bytes(), a.tensor().bytes() + a.tensor().byte_size());
}

bool holds_numbers(const OrtValue* value) { return value && value->datum.is_tensor() && !value->texts; }

// A program may bind an output to the memory of an input, as for a cache. Such an output is copied there afterwards.
std::vector<NamedDatum> buffers_for(const Inputs& inputs, const std::vector<Wanted>& wanted) {
  std::vector<NamedDatum> buffers;
  for (const Wanted& each : wanted) {
    if (!holds_numbers(each.target)) continue;
    const auto shares = [&](const NamedDatum& other) { return overlap(other.datum, each.target->datum.tensor()); };
    if (std::ranges::none_of(inputs, shares) && std::ranges::none_of(buffers, shares) &&
        std::ranges::count(buffers, each.name, &NamedDatum::name) == 0)
      buffers.push_back({each.name, each.target->datum});
  }
  return buffers;
}

void write_into(OrtValue& target, const std::string& name, const Datum& result) {
  if (!target.datum.is_tensor()) return void(target = OrtValue(result));
  Tensor& buffer = target.datum.tensor();
  if (!result.is_tensor() || result.type() != buffer.type() || result.tensor().shape() != buffer.shape())
    fail(ErrorCode::invalid_argument, "output '", name, "' is ", result, ", but its buffer is ", buffer);
  for (std::size_t i = 0; target.texts && i < target.texts->views.size(); ++i)
    target.texts->set(i, std::string(result.tensor().data<std::string_view>()[i]));
  if (!target.texts && buffer.bytes() != result.tensor().bytes())
    std::copy_n(result.tensor().bytes(), buffer.byte_size(), buffer.mutable_bytes());
}

// The arguments of Run and RunAsync.
struct Call {
  Call(const char* const* input_names, const OrtValue* const* values, std::size_t input_count,
       const char* const* output_names, std::size_t output_count, OrtValue** places)
      : outputs(list_of(places, output_count)) {
    for (std::size_t i = 0; i < input_count; ++i)
      inputs.push_back({required(required(input_names)[i]), required(required(values)[i])->datum});
    for (std::size_t i = 0; i < output_count; ++i) wanted.push_back({required(required(output_names)[i]), outputs[i]});
  }

  void make(const OrtSession& session, const OrtRunOptions* options) const {
    std::vector<std::unique_ptr<OrtValue>> results = run(session, options, inputs, wanted);
    for (std::size_t i = 0; i < results.size(); ++i)
      if (results[i]) outputs[i] = results[i].release();
  }

  Inputs inputs;
  std::vector<Wanted> wanted;
  std::span<OrtValue*> outputs;
};

}  // namespace

std::vector<std::unique_ptr<OrtValue>> run(const OrtSession& session, const OrtRunOptions* options,
                                           const Inputs& inputs, const std::vector<Wanted>& wanted) {
  if (wanted.empty()) fail(ErrorCode::invalid_argument, "a run must ask for at least one output");
  std::vector<ProfileEntry> steps;
  RunOptions settings = {.output_buffers = buffers_for(inputs, wanted),
                         .cancel = options ? &options->is_terminated : nullptr,
                         .profile = session.profile->is_on() ? &steps : nullptr};
  for (const Wanted& each : wanted) settings.outputs.push_back(each.name);
  const Profile::Clock::time_point start = Profile::Clock::now();
  const Outputs outputs = session.session.run(inputs, settings);
  if (settings.profile) session.profile->add_run(start, std::move(steps));
  std::vector<std::unique_ptr<OrtValue>> results(wanted.size());
  for (std::size_t i = 0; i < wanted.size(); ++i)
    wanted[i].target ? write_into(*wanted[i].target, wanted[i].name, outputs.datum(i))
                     : void(results[i] = std::make_unique<OrtValue>(outputs.datum(i)));
  return results;
}

void serve_runs(OrtApi& api) {
  serve(api.Run, [](const OrtSession& session, const OrtRunOptions* options, auto... arguments) {
    Call(arguments...).make(session, options);
  });
  serve(api.RunAsync,
        [](const OrtSession& session, const OrtRunOptions* options, auto input_names, auto values, auto input_count,
           auto output_names, auto output_count, auto places, RunAsyncCallbackFn callback, void* its_data) {
          std::thread([session, options, its_data, callback = required(callback),
                       call = Call(input_names, values, input_count, output_names, output_count, places)] {
            OrtStatus* status = nullptr;
            try {
              call.make(session, options);
            } catch (...) {
              status = current_status();
            }
            callback(its_data, call.outputs.data(), status ? 0 : call.outputs.size(), status);
          }).detach();
        });
}

}  // namespace isonnx::compat
