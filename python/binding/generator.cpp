// The token loop.

#include <isonnx/generator.hpp>

#include "python/binding/binding.hpp"

namespace isonnx::python {
namespace {

using Tokens = std::vector<std::int64_t>;

// Python may write to what it gets, and the generator keeps its logits.
nb::object logits_to_python(const Tensor& logits) { return to_python(Datum(logits.clone())); }

template <Tensor (Generator::*method)(Generator::Tokens)>
nb::object with_tokens(Generator& self, const Tokens& tokens) {
  Tensor logits;
  {
    const LibraryCall call;
    logits = (self.*method)(tokens);
  }
  return logits_to_python(logits);
}

nb::list step_sequences(const std::vector<Generator*>& sequences, const Tokens& tokens) {
  std::vector<Tensor> logits;
  {
    const LibraryCall call;
    logits = Generator::step(sequences, tokens);
  }
  nb::list rows;
  for (const Tensor& row : logits) rows.append(logits_to_python(row));
  return rows;
}

}  // namespace

void bind_generator(nb::module_& module) {
  nb::class_<Generator>(module, "Generator")
      .def_static(
          "open",
          [](const std::filesystem::path& path, const SessionOptions& session, std::optional<std::int64_t> context) {
            return Generator(path, {session, context});
          },
          nb::arg("path"), nb::arg("session"), nb::arg("context").none(), WithoutGil())
      .def_static("step", step_sequences)
      .def("copy", [](const Generator& self) { return self; })
      .def("feed", with_tokens<&Generator::feed>)
      .def("resume", with_tokens<&Generator::resume>)
      .def("rewind", &Generator::rewind)
      .def(
          "sample",
          [](Generator& self, float penalty, float temperature, std::int64_t top_k, float top_p, std::uint64_t seed) {
            return self.sample({penalty, temperature, top_k, top_p, seed});
          },
          WithoutGil())
      .def("tokens", &Generator::tokens)
      .def("length", [](const Generator& self) { return self.tokens().size(); })
      .def("context", &Generator::context)
      .def("end_tokens", &Generator::end_tokens);
}

}  // namespace isonnx::python
