#include "lib/ops/ml/trees.hpp"

#include <cmath>
#include <numeric>

namespace isonnx::ops {
namespace {

using std::uint32_t;
using Link = Trees::Link;

// A position must fit 32 bits, also once each test has become a few comparisons.
constexpr size_t most_tree_entries = size_t{1} << 27;

// Lists that hold one field each of the same records.
class ParallelLists {
 public:
  ParallelLists(const Node& node, size_t length) : node_(node), length_(length) {
    if (length > most_tree_entries)
      fail(ErrorCode::limit_exceeded, "the trees have ", length, " nodes or votes; the limit is ", most_tree_entries);
  }

  template <class List>
  List checked(std::string_view name, List list) const {
    require_length(name, list.size(), length_);
    return list;
  }
  std::span<const int64_t> ints(std::string_view name) const { return checked(name, list_of<int64_t>(node_, name)); }
  std::span<const int64_t> optional_ints(std::string_view name) const {
    return list_of<int64_t>(node_, name).empty() ? std::span<const int64_t>() : ints(name);
  }
  std::vector<double> tensor(std::string_view name) const {
    return checked(name, real_elements(node_.get<Tensor>(name), name));
  }

 private:
  const Node& node_;
  size_t length_;
};

// Finds a node's place in the lists by its ids.
class NodeDirectory {
 public:
  NodeDirectory(std::span<const int64_t> trees, std::span<const int64_t> ids)
      : trees_(trees), ids_(ids), sorted_(trees.size()) {
    const auto key = [&](uint32_t place) { return key_at(place); };
    std::iota(sorted_.begin(), sorted_.end(), 0);
    if (!std::ranges::is_sorted(sorted_, {}, key)) std::ranges::sort(sorted_, {}, key);
    if (const auto twin = std::ranges::adjacent_find(sorted_, {}, key); twin != sorted_.end())
      fail(ErrorCode::invalid_model, name(*twin), " is listed twice");
  }

  /// The places, by tree and then by node.
  const std::vector<uint32_t>& sorted() const { return sorted_; }
  std::string name(size_t place) const { return join_text("node ", ids_[place], " of tree ", trees_[place]); }

  /// Ids mostly count up, so the last place that was found tells where to look first.
  std::optional<uint32_t> find(int64_t tree, int64_t id) {
    if (sorted_.empty()) return std::nullopt;
    size_t rank = last_ + (static_cast<size_t>(id) - static_cast<size_t>(ids_[sorted_[last_]]));
    const std::pair wanted(tree, id);
    if (rank >= sorted_.size() || key_at(sorted_[rank]) != wanted) {
      const auto found = std::ranges::lower_bound(sorted_, wanted, {}, [&](uint32_t place) { return key_at(place); });
      if (found == sorted_.end() || key_at(*found) != wanted) return std::nullopt;
      rank = static_cast<size_t>(found - sorted_.begin());
    }
    last_ = rank;
    return sorted_[rank];
  }

 private:
  std::pair<int64_t, int64_t> key_at(uint32_t place) const { return {trees_[place], ids_[place]}; }

  std::span<const int64_t> trees_;
  std::span<const int64_t> ids_;
  std::vector<uint32_t> sorted_;
  size_t last_ = 0;
};

Trees::Test test_named(std::string_view mode) {
  constexpr std::string_view names[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                        "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  const auto* found = std::ranges::find(names, mode);
  require_valid(found != std::end(names), "'nodes_modes' holds the unknown mode '", mode, "'");
  return static_cast<Trees::Test>(found - std::begin(names));
}

void add_branch(Trees& trees, const Trees::Branch& branch) {
  require_valid(branch.feature >= 0 && branch.feature < INT32_MAX, "'nodes_featureids' holds the bad feature ",
                branch.feature);
  trees.features = std::max(trees.features, branch.feature + 1);
  trees.branches.push_back(branch);
}

kernels::Vote make_vote(Trees& trees, int64_t target, double weight) {
  require_valid(target >= 0 && target < INT32_MAX, "a leaf votes for the bad class or target ", target);
  trees.targets = std::max(trees.targets, target + 1);
  return {.weight = weight, .target = static_cast<uint32_t>(target)};
}

// A search in depth with a stack of its own, as a tree may be one long chain.
void order_bottom_up(Trees& trees, FunctionRef<std::string(uint32_t)> name_of) {
  enum class Visit : std::uint8_t { not_yet, open, done };
  std::vector<Visit> visits(trees.branches.size());
  std::vector<uint32_t> path;
  trees.bottom_up.reserve(visits.size());
  const auto enter = [&](Link link) {
    if (link.is_leaf || visits[link.position] == Visit::done) return false;
    if (visits[link.position] == Visit::open)
      fail(ErrorCode::invalid_model, "the trees have a cycle: ", name_of(link.position), " leads back to itself");
    visits[link.position] = Visit::open;
    path.push_back(link.position);
    return true;
  };
  for (uint32_t start = 0; start < visits.size(); ++start) {
    for (enter({start}); !path.empty();) {
      const Trees::Branch& branch = trees.branches[path.back()];
      if (enter(branch.if_true) || enter(branch.if_false)) continue;
      visits[path.back()] = Visit::done;
      trees.bottom_up.push_back(path.back());
      path.pop_back();
    }
  }
}

// Gathers each leaf's votes in their order, and points the leaf's link at them. Votes of branches count for nothing.
void read_votes(const Node& node, const std::string& prefix, NodeDirectory& directory, std::vector<Link>& links,
                Trees& trees) {
  const std::span<const int64_t> tree_ids = list_of<int64_t>(node, prefix + "treeids");
  const ParallelLists lists(node, tree_ids.size());
  const std::span<const int64_t> node_ids = lists.ints(prefix + "nodeids");
  const std::span<const int64_t> targets = lists.ints(prefix + "ids");
  const std::vector<double> weights = lists.checked(prefix + "weights", read_reals(node, prefix + "weights"));

  std::vector<uint32_t> places(tree_ids.size());
  std::vector<uint32_t> starts(links.size() + 1);
  for (size_t i = 0; i < places.size(); ++i) {
    const std::optional<uint32_t> place = directory.find(tree_ids[i], node_ids[i]);
    if (!place)
      fail(ErrorCode::invalid_model, "'", prefix, "nodeids' names node ", node_ids[i], " of tree ", tree_ids[i],
           ", which does not exist");
    places[i] = *place;
    if (links[*place].is_leaf) ++starts[*place + 1];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  trees.votes.resize(starts.back());
  for (size_t i = 0; i < places.size(); ++i) {
    Link& leaf = links[places[i]];
    if (!leaf.is_leaf) continue;
    const uint32_t position = starts[places[i]]++;
    trees.votes[position] = make_vote(trees, targets[i], weights[i]);
    if (leaf == Trees::silent_leaf) {
      leaf.position = position;
    } else {
      trees.votes[position - 1].is_last = false;
    }
  }
}

std::vector<std::vector<double>> read_sets(const Node& node) {
  const std::vector<double> members = real_elements(node.get<Tensor>("membership_values", {}), "membership_values");
  std::vector<std::vector<double>> sets;
  for (auto first = members.begin(); first != members.end();) {
    const auto last = std::find_if(first, members.end(), [](double member) { return std::isnan(member); });
    sets.emplace_back(first, last);
    first = last == members.end() ? last : last + 1;
  }
  return sets;
}

}  // namespace

std::vector<double> read_reals(const Node& node, const std::string& name) {
  return real_elements(node.opset < 3 ? one_list_of(node, {name}) : one_list_of(node, {name, name + "_as_tensor"}),
                       name);
}

Trees read_trees_by_id(const Node& node, const std::string& prefix) {
  const std::span<const int64_t> tree_ids = list_of<int64_t>(node, "nodes_treeids");
  const ParallelLists lists(node, tree_ids.size());
  const std::span<const std::string> modes = lists.checked("nodes_modes", list_of<std::string>(node, "nodes_modes"));
  const std::span<const int64_t> features = lists.ints("nodes_featureids");
  const std::span<const int64_t> true_ids = lists.ints("nodes_truenodeids");
  const std::span<const int64_t> false_ids = lists.ints("nodes_falsenodeids");
  const std::span<const int64_t> tracks_true = lists.optional_ints("nodes_missing_value_tracks_true");
  const std::vector<double> thresholds = lists.checked("nodes_values", read_reals(node, "nodes_values"));
  node.accept_attribute("nodes_hitrates");
  if (node.opset >= 3) node.accept_attribute("nodes_hitrates_as_tensor");
  NodeDirectory directory(tree_ids, lists.ints("nodes_nodeids"));

  std::vector<Link> links(modes.size(), Trees::silent_leaf);
  std::vector<uint32_t> branch_places;
  for (uint32_t place = 0; place < modes.size(); ++place) {
    if (modes[place] == std::string_view("LEAF")) continue;
    links[place] = {static_cast<uint32_t>(branch_places.size())};
    branch_places.push_back(place);
  }
  Trees trees;
  read_votes(node, prefix, directory, links, trees);

  std::vector<bool> has_parent(links.size());
  const auto link_to = [&](uint32_t parent, int64_t id) {
    const std::optional<uint32_t> place = directory.find(tree_ids[parent], id);
    if (!place)
      fail(ErrorCode::invalid_model, directory.name(parent), " leads to node ", id, ", which that tree does not have");
    has_parent[*place] = true;
    return links[*place];
  };
  trees.branches.reserve(branch_places.size());
  for (const uint32_t place : branch_places)
    add_branch(trees, {.threshold = thresholds[place],
                       .feature = features[place],
                       .if_true = link_to(place, true_ids[place]),
                       .if_false = link_to(place, false_ids[place]),
                       .test = test_named(modes[place]),
                       .is_true_if_missing = !tracks_true.empty() && tracks_true[place] != 0});
  order_bottom_up(trees, [&](uint32_t branch) { return directory.name(branch_places[branch]); });

  // A root is the first of its tree's nodes in the lists that no other leads to.
  std::vector<uint32_t> roots;
  for (const uint32_t place : directory.sorted()) {
    if (has_parent[place]) continue;
    if (roots.empty() || tree_ids[roots.back()] != tree_ids[place]) roots.push_back(place);
    roots.back() = std::min(roots.back(), place);
  }
  for (const uint32_t place : roots) trees.roots.push_back(links[place]);
  return trees;
}

Trees read_trees_by_position(const Node& node) {
  Trees trees;
  const auto& targets = node.get<Attribute::Ints>("leaf_targetids");
  const std::vector<double> weights = ParallelLists(node, targets.size()).tensor("leaf_weights");
  for (size_t i = 0; i < targets.size(); ++i) trees.votes.push_back(make_vote(trees, targets[i], weights[i]));

  const auto& features = node.get<Attribute::Ints>("nodes_featureids");
  const ParallelLists lists(node, features.size());
  const auto& mode_tensor = node.get<Tensor>("nodes_modes");
  require_valid(mode_tensor.type() == DataType::uint8, "attribute 'nodes_modes' must hold uint8, got ", mode_tensor);
  const std::span<const std::uint8_t> modes = lists.checked("nodes_modes", mode_tensor.values<std::uint8_t>());
  const std::vector<double> thresholds = lists.tensor("nodes_splits");
  const std::span<const int64_t> true_ids = lists.ints("nodes_truenodeids");
  const std::span<const int64_t> false_ids = lists.ints("nodes_falsenodeids");
  const std::span<const int64_t> true_leaves = lists.ints("nodes_trueleafs");
  const std::span<const int64_t> false_leaves = lists.ints("nodes_falseleafs");
  const std::span<const int64_t> tracks_true = lists.optional_ints("nodes_missing_value_tracks_true");
  node.accept_attribute("nodes_hitrates");
  trees.sets = read_sets(node);

  const auto link_to = [&](std::string_view list, int64_t position, bool is_leaf) {
    const int64_t count = std::ssize(is_leaf ? targets : features);
    require_valid(position >= 0 && position < count, "'", list, "' names ", is_leaf ? "leaf " : "node ", position,
                  ", but there are ", count);
    return Link{static_cast<uint32_t>(position), is_leaf};
  };
  uint32_t sets = 0;
  for (size_t i = 0; i < features.size(); ++i) {
    const auto test = static_cast<Trees::Test>(modes[i]);
    require_valid(test <= Trees::Test::member, "'nodes_modes' holds the unknown mode ", int{modes[i]});
    add_branch(trees, {.threshold = thresholds[i],
                       .feature = features[i],
                       .if_true = link_to("nodes_truenodeids", true_ids[i], true_leaves[i] != 0),
                       .if_false = link_to("nodes_falsenodeids", false_ids[i], false_leaves[i] != 0),
                       .set = test == Trees::Test::member ? sets++ : 0,
                       .test = test,
                       .is_true_if_missing = !tracks_true.empty() && tracks_true[i] != 0});
  }
  require_valid(sets == trees.sets.size(), "'membership_values' must hold ", sets, " sets, got ", trees.sets.size());
  const auto& roots = node.get<Attribute::Ints>("tree_roots");
  for (const int64_t root : ParallelLists(node, roots.size()).checked("tree_roots", std::span(roots)))
    trees.roots.push_back(link_to("tree_roots", root, false));
  order_bottom_up(trees, [](uint32_t branch) { return join_text("node ", branch); });
  return trees;
}

}  // namespace isonnx::ops
