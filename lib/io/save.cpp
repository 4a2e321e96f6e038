#include <isonnx_data.pb.h>

#include <isonnx/io.hpp>
#include <limits>

#include "lib/io/external_data.hpp"
#include "lib/io/model_writer.hpp"
#include "lib/io/staged_file.hpp"

namespace isonnx {
namespace io {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t largest_message = std::numeric_limits<int>::max();

bool is_taken(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

bool mentions(const fs::path& model, const std::string& bytes) {
  try {
    Source source(model);
    return read_skeleton(source, Message::model, {}).find(bytes) != std::string::npos;
  } catch (const Error&) {
    return false;
  }
}

// The bytes by which a tensor names this data file, and no other whose name holds it.
std::string location_entry(const std::string& location) {
  proto::StringStringEntryProto entry;
  entry.set_key("location");
  entry.set_value(location);
  return entry.SerializeAsString();
}

// A data file that is there already is replaced only if it belongs to the model being replaced, and not to the source.
std::string choose_location(const fs::path& path, const fs::path& source) {
  std::error_code ignored;
  const bool must_spare_source = !source.empty() && !fs::equivalent(path, source, ignored);
  for (int number = 0;; ++number) {
    std::string location = join_text(path.filename().string(), number > 0 ? join_text(".", number) : "", ".data");
    const fs::path data = folder_of(path) / location;
    if (!is_taken(data)) return location;
    const bool belongs_to_source =
        must_spare_source && fs::equivalent(data, folder_of(source) / location, ignored) && mentions(source, location);
    if (!belongs_to_source && mentions(path, location_entry(location))) return location;
  }
}

// Two files cannot be replaced in one step. So while the old data file is being replaced, `path` holds a bridge: the
// new model, reading the new data under a temporary name. All is written before the first rename.
std::uint64_t save_with_external_data(const Model& model, const fs::path& path, const SaveOptions& options) {
  const std::string location = choose_location(path, options.source);
  const fs::path data_path = folder_of(path) / location;
  const EncodedModel encoded(model, location);
  StagedFile file(path, encoded.file.list());
  if (encoded.data.size() == 0) {
    file.commit();
    return encoded.file.size();
  }
  StagedFile data(data_path, encoded.data.list());
  if (is_taken(data_path)) {
    StagedFile bridge_data(data_path, data);
    StagedFile bridge(path, EncodedModel(model, bridge_data.temporary_path().filename().string()).file.list());
    bridge.commit();
    bridge_data.set_kept(true);
    data.commit();
    file.commit();
    bridge_data.set_kept(false);
  } else {
    data.commit();
    file.commit();
  }
  return encoded.file.size() + encoded.data.size();
}

}  // namespace
}  // namespace io

std::uint64_t save(const Model& model, const std::filesystem::path& path, const SaveOptions& options) {
  return io::naming_file(path, [&] {
    if (!options.external_data) {
      const io::EncodedModel encoded(model);
      if (encoded.file.size() <= io::largest_message) {
        io::StagedFile(path, encoded.file.list()).commit();
        return encoded.file.size();
      }
    }
    return io::save_with_external_data(model, path, options);
  });
}

std::string serialize(const Model& model) {
  const io::EncodedModel encoded(model);
  if (encoded.file.size() > io::largest_message)
    fail(ErrorCode::limit_exceeded, "the model takes ", encoded.file.size(),
         " bytes, over protobuf's limit of 2 GiB; save it to a file, with external data");
  std::string bytes;
  bytes.reserve(encoded.file.size());
  for (const std::string_view piece : encoded.file.list()) bytes += piece;
  return bytes;
}

void write_file(const std::filesystem::path& path, std::string_view contents) {
  io::naming_file(path, [&] { io::StagedFile(path, std::span(&contents, 1)).commit(); });
}

}  // namespace isonnx
