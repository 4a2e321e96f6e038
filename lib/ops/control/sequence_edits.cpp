#include "lib/ops/control/sequence_edits.hpp"

#include <algorithm>
#include <mutex>

namespace isonnx::ops {
namespace {

// An AVL tree with the tensors in its leaves. An edit copies one path, and shares the rest. Null is the empty tree.
struct Branch;
using Tree = std::shared_ptr<const Branch>;

struct Branch {
  Tree left{};
  Tree right{};
  std::size_t size = 1;
  int height = 0;
};

struct Leaf : Branch {
  explicit Leaf(Tensor held) : tensor(std::move(held)) {}
  Tensor tensor;
};

Tree tree_over(const Tree& left, const Tree& right) {
  return std::make_shared<const Branch>(
      Branch{left, right, left->size + right->size, std::max(left->height, right->height) + 1});
}

// The heights differ by two at most.
Tree balanced_over(const Tree& left, const Tree& right) {
  if (!left || !right) return left ? left : right;
  if (left->height > right->height + 1) {
    const Tree& inner = left->right;
    if (inner->height <= left->left->height) return tree_over(left->left, tree_over(inner, right));
    return tree_over(tree_over(left->left, inner->left), tree_over(inner->right, right));
  }
  if (right->height > left->height + 1) {
    const Tree& inner = right->left;
    if (inner->height <= right->right->height) return tree_over(tree_over(left, inner), right->right);
    return tree_over(tree_over(left, inner->left), tree_over(inner->right, right->right));
  }
  return tree_over(left, right);
}

Tree tree_of(std::span<const Tensor> tensors) {
  if (tensors.size() <= 1) return tensors.empty() ? nullptr : std::make_shared<const Leaf>(tensors.front());
  return tree_over(tree_of(tensors.first(tensors.size() / 2)), tree_of(tensors.subspan(tensors.size() / 2)));
}

Tree tree_with(const Tree& tree, std::size_t position, const Tree& leaf) {
  if (!tree || tree->height == 0) return position == 0 ? balanced_over(leaf, tree) : balanced_over(tree, leaf);
  if (position < tree->left->size) return balanced_over(tree_with(tree->left, position, leaf), tree->right);
  return balanced_over(tree->left, tree_with(tree->right, position - tree->left->size, leaf));
}

Tree tree_without(const Tree& tree, std::size_t position) {
  if (tree->height == 0) return nullptr;
  if (position < tree->left->size) return balanced_over(tree_without(tree->left, position), tree->right);
  return balanced_over(tree->left, tree_without(tree->right, position - tree->left->size));
}

void list_leaves(const Branch& branch, std::vector<Tensor>& tensors) {
  if (branch.height == 0) return tensors.push_back(static_cast<const Leaf&>(branch).tensor);
  list_leaves(*branch.left, tensors);
  list_leaves(*branch.right, tensors);
}

class EditedSequence final : public Datum::Sequence {
 public:
  EditedSequence(DataType type, Tree tree) : Sequence(type, {}), tree_(std::move(tree)) {}

  static Tree tree_in(const Sequence& sequence) {
    const auto* edited = dynamic_cast<const EditedSequence*>(&sequence);
    return edited ? edited->tree_ : tree_of(sequence.tensors());
  }

  std::size_t size() const override { return tree_ ? tree_->size : 0; }

  const Tensor& operator[](std::size_t index) const override {
    const Branch* branch = tree_.get();
    while (branch->height > 0) {
      const bool is_left = index < branch->left->size;
      if (!is_left) index -= branch->left->size;
      branch = (is_left ? branch->left : branch->right).get();
    }
    return static_cast<const Leaf*>(branch)->tensor;
  }

  const std::vector<Tensor>& tensors() const override {
    const std::scoped_lock lock(listing_);
    if (listed_.size() == size()) return listed_;
    listed_.reserve(size());
    list_leaves(*tree_, listed_);
    return listed_;
  }

 private:
  Tree tree_;
  mutable std::mutex listing_;
  mutable std::vector<Tensor> listed_;
};

}  // namespace

Datum with_inserted(const Datum::Sequence& sequence, std::size_t position, Tensor tensor) {
  Tree tree = tree_with(EditedSequence::tree_in(sequence), position, std::make_shared<const Leaf>(std::move(tensor)));
  return Datum::sequence(std::make_shared<const EditedSequence>(sequence.type(), std::move(tree)));
}

Datum with_erased(const Datum::Sequence& sequence, std::size_t position) {
  Tree tree = tree_without(EditedSequence::tree_in(sequence), position);
  return Datum::sequence(std::make_shared<const EditedSequence>(sequence.type(), std::move(tree)));
}

}  // namespace isonnx::ops
