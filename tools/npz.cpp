#include "tools/npz.hpp"

#include <zip.h>

#include <isonnx/io.hpp>
#include <memory>

namespace isonnx::tool {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Archive open_archive(std::string_view bytes) {
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, &error);
  Archive archive(source ? zip_open_from_source(source, ZIP_RDONLY, &error) : nullptr, zip_discard);
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (archive) return archive;
  zip_source_free(source);
  fail(ErrorCode::invalid_input, "the .npz file is truncated or damaged: ", reason);
}

// The size that the archive claims is not trusted. Reading on to the end has the checksum compared.
std::string unpack(zip_t* archive, zip_uint64_t index, std::size_t most_bytes) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(zip_fopen_index(archive, index, 0), zip_fclose);
  if (!member) fail(ErrorCode::invalid_input, "it cannot be unpacked: ", zip_strerror(archive));
  std::string bytes;
  std::string block(64 << 10, '\0');
  while (const zip_int64_t got = zip_fread(member.get(), block.data(), block.size())) {
    if (got < 0) fail(ErrorCode::invalid_input, "it is damaged: ", zip_file_strerror(member.get()));
    bytes.append(block, 0, static_cast<std::size_t>(got));
    if (bytes.size() > most_bytes)
      fail(ErrorCode::limit_exceeded, "it unpacks to more than the ", most_bytes,
           " bytes that the memory limit leaves");
  }
  return bytes;
}

}  // namespace

bool starts_as_zip(std::string_view bytes) { return bytes.starts_with("PK\3\4") || bytes.starts_with("PK\5\6"); }

std::vector<NamedDatum> read_npz(std::string_view bytes, const Limits& limits) {
  constexpr std::string_view suffix = ".npy";
  const Archive archive = open_archive(bytes);
  std::vector<NamedDatum> arrays;
  std::size_t room = memory_budget(limits);
  const auto count = static_cast<zip_uint64_t>(zip_get_num_entries(archive.get(), 0));
  for (zip_uint64_t index = 0; index < count; ++index) {
    const char* stored_name = zip_get_name(archive.get(), index, 0);
    std::string name = stored_name ? stored_name : "";
    if (!name.ends_with(suffix))
      fail(ErrorCode::invalid_input, "this zip archive is no .npz file: it holds '", name,
           "'; write arrays with numpy.savez");
    name.resize(name.size() - suffix.size());
    try {
      // An array is held twice while it is decoded.
      const std::string member = unpack(archive.get(), index, room / 2);
      room -= member.size();
      arrays.push_back({name, load_tensor(std::as_bytes(std::span(member)), limits)});
    } catch (const Error& error) {
      throw error.within(join_text("array '", name, "'"));
    }
  }
  if (arrays.empty()) fail(ErrorCode::invalid_input, "the .npz file holds no array");
  return arrays;
}

}  // namespace isonnx::tool
