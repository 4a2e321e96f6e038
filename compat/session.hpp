#pragma once

#include "compat/options.hpp"
#include "compat/profile.hpp"
#include "compat/value.hpp"

struct OrtModelMetadata {
  std::string producer;
  std::string graph_name;
  std::string domain;
  std::string description;
  std::string graph_description;
  std::int64_t version;
  std::map<std::string, std::string, std::less<>> custom;
};

/// A copy shares the model, and so keeps it alive.
struct OrtSession {
  isonnx::Session session;
  std::vector<isonnx::Port> inputs;
  std::vector<isonnx::Port> defaults;
  std::vector<isonnx::Port> outputs;
  OrtModelMetadata metadata;
  std::shared_ptr<isonnx::compat::Profile> profile;
};

namespace isonnx::compat {

OrtModelMetadata metadata_of(const Model& model);

/// An output that a run is asked for, and the value that it is to be written into, if any.
struct Wanted {
  std::string name;
  OrtValue* target;
};

/// For each of `wanted`, a new value, or nothing where it has a target.
std::vector<std::unique_ptr<OrtValue>> run(const OrtSession& session, const OrtRunOptions* options,
                                           const Inputs& inputs, const std::vector<Wanted>& wanted);

}  // namespace isonnx::compat
