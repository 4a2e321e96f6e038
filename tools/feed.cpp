#include "tools/feed.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>

#include "tools/npz.hpp"

namespace isonnx::tool {
namespace {

namespace fs = std::filesystem;

template <class Named>
std::vector<std::string_view> names_in(const std::vector<Named>& list) {
  std::vector<std::string_view> names;
  for (const Named& each : list) names.emplace_back(each.name);
  return names;
}

bool is_there(const std::string& file) {
  std::error_code ignored;
  return file == "-" || fs::exists(file, ignored);
}

[[noreturn]] void fail_for_a_name(const std::string& word, const std::vector<Port>& ports) {
  fail(ErrorCode::invalid_argument, "--input takes NAME=FILE with one of the names ", names_in(ports),
       ", or a .npz file, got '", word, "'");
}

// Both a name and a path may hold '=', so the model's own names and the files that exist decide where to split.
const Port* port_named_in(const std::string& word, const std::vector<Port>& ports) {
  const auto merit = [&](const Port& port) {
    return std::pair(is_there(word.substr(port.name.size() + 1)), port.name.size());
  };
  const Port* best = nullptr;
  for (const Port& port : ports)
    if (word.starts_with(port.name + "=") && (!best || merit(port) > merit(*best))) best = &port;
  if (best && (merit(*best).first || !is_there(word))) return best;
  if (word.find('=') != std::string::npos && !is_there(word)) fail_for_a_name(word, ports);
  return nullptr;
}

// Those that a file without a name can stand for.
std::vector<const Port*> required_ports(const std::vector<Port>& ports) {
  std::vector<const Port*> required;
  for (const Port& port : ports)
    if (!port.has_default || ports.size() == 1) required.push_back(&port);
  return required;
}

Inputs pick_array(std::vector<NamedDatum> arrays, const Port& port) {
  const auto found = arrays.size() == 1 ? arrays.begin() : std::ranges::find(arrays, port.name, &NamedDatum::name);
  if (found == arrays.end())
    fail(ErrorCode::invalid_input, "none of its arrays ", names_in(arrays), " is called '", port.name, "'");
  return {{port.name, found->datum}};
}

// NumPy calls the arrays that it is given without a key arr_0, arr_1 and so on.
Inputs match_arrays(std::vector<NamedDatum> arrays, const std::vector<Port>& ports) {
  const std::vector<const Port*> required = required_ports(ports);
  for (NamedDatum& array : arrays) {
    if (std::ranges::count(ports, array.name, &Port::name) > 0) continue;
    std::size_t position = arrays.size() == 1 && required.size() == 1 ? 0 : required.size();
    for (std::size_t i = 0; i < required.size(); ++i)
      if (array.name == join_text("arr_", i)) position = i;
    if (position == required.size())
      fail(ErrorCode::invalid_input, "its array '", array.name, "' is none of the model's inputs ", names_in(ports),
           "; to take only one array, give NAME=FILE");
    array.name = required[position]->name;
  }
  return arrays;
}

// Only such a file can be looked into, and then be read straight into its tensor.
bool is_plain_file(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return false;
  std::string head(4, '\0');
  std::ifstream(path, std::ios::binary).read(head.data(), std::ssize(head));
  return !starts_as_zip(head);
}

}  // namespace

Inputs read_feed(const std::string& word, const std::vector<Port>& ports, const Limits& limits, Files& files) {
  const Port* named = port_named_in(word, ports);
  const fs::path path = files.path_of(named ? word.substr(named->name.size() + 1) : word);
  const auto sole_port = [&]() -> const Port& {
    if (!named && required_ports(ports).size() != 1) fail_for_a_name(word, ports);
    return named ? *named : *required_ports(ports).front();
  };
  if (is_plain_file(path)) return {{sole_port().name, load_datum(path, sole_port().type, limits, &files.read).datum}};
  const std::string bytes = read_file(path, limits, &files.read);
  try {
    if (!starts_as_zip(bytes))
      return {{sole_port().name, load_datum(std::as_bytes(std::span(bytes)), sole_port().type, limits).datum}};
    return named ? pick_array(read_npz(bytes, limits), *named) : match_arrays(read_npz(bytes, limits), ports);
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

std::vector<Inputs> read_sample_folder(const std::string& folder, const std::vector<Port>& ports, const Limits& limits,
                                       Files& files) {
  if (Inputs own = load_data_set(folder, "input", ports, limits, &files.read); !own.empty()) return {std::move(own)};
  std::vector<fs::path> paths(fs::directory_iterator(folder), {});
  std::ranges::sort(paths, [](const fs::path& a, const fs::path& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  std::vector<Inputs> samples;
  for (const fs::path& path : paths) {
    if (path.filename().string().starts_with('.')) continue;
    Inputs sample;
    if (fs::is_directory(path)) sample = load_data_set(path, "input", ports, limits, &files.read);
    if (path.extension() == ".npz" || path.extension() == ".npy")
      sample = read_feed(path.string(), ports, limits, files);
    if (!sample.empty()) samples.push_back(std::move(sample));
  }
  if (samples.empty() && !required_ports(ports).empty())
    fail(ErrorCode::invalid_input, folder, ": it holds no input_0.pb, no folder with one, and no .npz or .npy file");
  return samples;
}

}  // namespace isonnx::tool
