#pragma once

#include <isonnx/export.hpp>
#include <isonnx/tensor.hpp>
#include <memory>
#include <string>
#include <vector>

namespace isonnx {

namespace runtime {
class Ties;
}

/// An output of a model that is an input of its next run.
struct Tie {
  std::string output;
  std::string input;
};

/// What one stream of runs carries from each to the next: a value for each of a session's ties. `Session::new_state`
/// makes one, and `RunOptions::state` hands it to a run, which leaves it as it was if it throws.
///
/// A value that the model only appends to, such as a cache of keys, grows in place. Copying a state copies no elements,
/// and the two go their own ways from there. One thread at a time may use a state.
class ISONNX_API State {
 public:
  /// What the input of that name will get next. No tensor until it has been set or a run has ended.
  Tensor get(std::string_view input) const;
  /// Takes a copy of `value` for that input. Throws unless it fits what the model declares.
  void set(std::string_view input, const Tensor& value);

  /// Keeps only the first `length` of the entries that have been appended, in each value that grows. Throws if there is
  /// none such, or if one is shorter.
  void truncate(std::int64_t length);
  /// Whether every value grows, so that `truncate` gives the state as it was.
  bool only_grows() const;
  /// Makes room for `length` entries in each value that has been set and grows in place, so that it is never copied.
  /// The room takes no memory until it is used.
  void reserve(std::int64_t length);
  /// Starts the stream again.
  void reset();

 private:
  friend class runtime::Ties;
  explicit State(std::shared_ptr<const runtime::Ties> ties);

  std::shared_ptr<const runtime::Ties> ties_;
  /// As the steps read them.
  std::vector<Tensor> values_;
};

}  // namespace isonnx
