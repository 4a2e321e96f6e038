#pragma once

#include <google/protobuf/arena.h>

namespace isonnx::io {

/// A message whose parts lie in a few large blocks. On the heap, those of a large graph would be interleaved with the
/// IR's nodes, and leave it in scattered pieces that slow down every later walk over the graph.
template <class Message>
class ArenaMessage {
 public:
  ArenaMessage() : arena_(options()), message_(static_cast<Message*>(Message::default_instance().New(&arena_))) {}

  Message& operator*() { return *message_; }

 private:
  static google::protobuf::ArenaOptions options() {
    google::protobuf::ArenaOptions options;
    options.start_block_size = std::size_t{4} << 10;
    options.max_block_size = std::size_t{4} << 20;
    return options;
  }

  google::protobuf::Arena arena_;
  Message* message_;
};

}  // namespace isonnx::io
