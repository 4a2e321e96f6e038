// Reads one line of text with PaddleOCR's recognizer.
//
//     scripts/python-env
//     .venv/bin/python benchmarks/fetch_models.py ppocr_rec
//     .venv/bin/python benchmarks/render_line.py "The same bits at full speed" line.ppm
//     read_line .cache/models/ppocr_rec/model.onnx line.ppm

#include <algorithm>
#include <fstream>
#include <iostream>
#include <isonnx/isonnx.hpp>

namespace {

constexpr std::int64_t line_height = 48;

// A binary PPM or PGM image as the recognizer takes it: 48 high, planes of blue, green and red, from -1 to 1.
isonnx::Tensor read_image(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string format;
  std::int64_t width = 0, height = 0, levels = 0;
  file >> format >> width >> height >> levels;
  if ((format != "P5" && format != "P6") || levels != 255 || std::min(width, height) < 1 ||
      std::max(width, height) > 8192)
    throw std::runtime_error(path + ": expected a binary PPM or PGM image with 8 bits a sample");
  const std::int64_t channels = format == "P6" ? 3 : 1;
  std::string samples(width * height * channels, '\0');
  if (!file.ignore().read(samples.data(), std::ssize(samples)))
    throw std::runtime_error(path + ": the image is cut off");

  const std::int64_t columns = std::max<std::int64_t>(width * line_height / height, 16);
  isonnx::Tensor image = isonnx::Tensor::allocate(isonnx::DataType::float32, {1, 3, line_height, columns});
  float* next = image.mutable_data<float>();
  for (std::int64_t plane = 0; plane < 3; ++plane) {
    for (std::int64_t y = 0; y < line_height; ++y) {
      for (std::int64_t x = 0; x < columns; ++x) {
        const std::int64_t pixel = y * height / line_height * width + x * width / columns;
        *next++ = static_cast<unsigned char>(samples[pixel * channels + (2 - plane) % channels]) / 127.5F - 1;
      }
    }
  }
  return image;
}

// The model's metadata has a letter a line. Class 0 is the blank between letters, and the last class is a space.
std::vector<std::string> alphabet_of(const isonnx::Model& model) {
  std::vector<std::string> letters = {"", ""};
  for (const auto& [key, lines] : model.annotations.metadata) {
    if (key != "character") continue;
    for (const char byte : lines) {
      if (byte == '\n') {
        letters.emplace_back();
      } else {
        letters.back() += byte;
      }
    }
  }
  if (letters.back().empty()) letters.pop_back();
  letters.emplace_back(" ");
  return letters;
}

// Takes the likeliest class of each column, and counts a run of equal ones once.
std::string decode(std::span<const float> scores, const std::vector<std::string>& alphabet) {
  std::string text;
  std::size_t previous = 0;
  for (; !scores.empty(); scores = scores.subspan(alphabet.size())) {
    const std::size_t best = std::max_element(scores.begin(), scores.begin() + std::ssize(alphabet)) - scores.begin();
    if (best != std::exchange(previous, best)) text += alphabet[best];
  }
  return text;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: read_line RECOGNIZER.onnx LINE.ppm");
  isonnx::Model model = isonnx::load(argv[1]);
  const std::vector<std::string> alphabet = alphabet_of(model);
  const isonnx::Session session(std::move(model));
  const isonnx::Tensor scores = session.run({{session.inputs().at(0).name, read_image(argv[2])}})[0];
  if (scores.rank() != 3 || scores.shape()[2] != std::ssize(alphabet))
    throw std::runtime_error("the model is not a recognizer with its alphabet in its metadata");
  std::cout << decode(scores.values<float>(), alphabet) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
