#include "compat/memory.hpp"
#include "compat/session.hpp"

namespace isonnx::compat {
namespace {

template <std::string OrtModelMetadata::* field>
constexpr auto give_text = [](const OrtModelMetadata& metadata, OrtAllocator& allocator, char*& out) {
  out = copy_with(allocator, metadata.*field);
};

}  // namespace

OrtModelMetadata metadata_of(const Model& model) {
  OrtModelMetadata metadata = {model.producer_name,
                               model.graph->name,
                               model.domain,
                               model.annotations.doc_string,
                               model.graph->annotations.doc_string,
                               model.model_version.value_or(INT64_MAX),
                               {}};
  for (const auto& [key, value] : model.annotations.metadata) metadata.custom[key] = value;
  return metadata;
}

void serve_metadata(OrtApi& api) {
  using Metadata = OrtModelMetadata;
  serve(api.SessionGetModelMetadata,
        [](const OrtSession& session, Metadata*& out) { out = new Metadata(session.metadata); });
  serve_release(api.ReleaseModelMetadata);
  serve(api.ModelMetadataGetProducerName, give_text<&Metadata::producer>);
  serve(api.ModelMetadataGetGraphName, give_text<&Metadata::graph_name>);
  serve(api.ModelMetadataGetDomain, give_text<&Metadata::domain>);
  serve(api.ModelMetadataGetDescription, give_text<&Metadata::description>);
  serve(api.ModelMetadataGetGraphDescription, give_text<&Metadata::graph_description>);
  serve(api.ModelMetadataGetVersion, [](const Metadata& metadata, std::int64_t& out) { out = metadata.version; });
  serve(api.ModelMetadataLookupCustomMetadataMap,
        [](const Metadata& metadata, OrtAllocator& allocator, std::string_view key, char*& out) {
          const auto entry = metadata.custom.find(key);
          out = entry == metadata.custom.end() ? nullptr : copy_with(allocator, entry->second);
        });
  serve(api.ModelMetadataGetCustomMetadataMapKeys,
        [](const Metadata& metadata, OrtAllocator& allocator, char**& keys, std::int64_t& count) {
          keys = array_with<char*>(allocator, metadata.custom.size());
          count = 0;
          for (const auto& entry : metadata.custom) keys[count++] = copy_with(allocator, entry.first);
        });
}

}  // namespace isonnx::compat
