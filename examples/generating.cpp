// Continues a prompt of token ids with a language model, in two ways that share the prompt's cache.
//
//     example_generating FOLDER ID...

#include <iostream>
#include <isonnx/generator.hpp>

int main(int count, char** words) try {
  if (count < 3) {
    std::cerr << "usage: example_generating FOLDER ID...\n";
    return 2;
  }
  std::vector<std::int64_t> prompt;
  for (int i = 2; i < count; ++i) prompt.push_back(std::stoll(words[i]));

  isonnx::Generator generator(words[1]);
  generator.feed(prompt);
  for (const float temperature : {0.0F, 0.8F}) {
    generator.rewind(prompt.size());
    std::cout << "temperature " << temperature << ":";
    generator.generate(20, {.temperature = temperature, .seed = 1}, [](std::int64_t token) {
      std::cout << ' ' << token << std::flush;
      return true;
    });
    std::cout << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
