#pragma once

#include <functional>
#include <isonnx/rewriter.hpp>
#include <string>
#include <unordered_map>
#include <vector>

namespace isonnx {

/// A named rewrite. Most set `roots` and `rewrite`; one that needs to see the whole model sets `sweep`.
struct Pass {
  std::string name{};
  /// The lowest level at which it does anything.
  Level level = Level::exact;
  /// What it does and under which conditions, in a sentence or two.
  std::string summary{};
  /// The operators that a match is rooted at: "Relu", or "com.microsoft.Gelu". None means every node.
  std::vector<std::string> roots{};
  /// Tries the rewrite at one node.
  std::function<Outcome(Node& root, Rewriter& rewriter)> rewrite{};
  /// Walks the model, and makes each rewrite through `Rewriter::attempt`.
  std::function<void(Rewriter& rewriter)> sweep{};
  /// Whether each of its rewrites is checked for leaving the model valid. Those of the built-in passes are not.
  bool is_checked = true;
};

/// Applies passes, inside subgraphs too, until none of them finds more to do.
class PassManager {
 public:
  /// At one node, passes are tried in this order. Those above `options.level` are left out.
  explicit PassManager(std::vector<Pass> passes, const RewriteOptions& options = {})
      : passes_(std::move(passes)), options_(options) {
    std::erase_if(passes_, [&](const Pass& pass) { return pass.level > options.level; });
    for (const Pass& pass : passes_)
      for (const std::string& root : pass.roots) by_root_[root];
    for (std::size_t index = 0; index < passes_.size(); ++index) {
      const Pass& pass = passes_[index];
      if (!pass.rewrite) continue;
      for (const std::string& root : pass.roots) by_root_[root].push_back(index);
      if (!pass.roots.empty()) continue;
      for_any_root_.push_back(index);
      for (auto& entry : by_root_) entry.second.push_back(index);
    }
  }

  /// If a pass throws, the model is left as it was before that rewrite.
  Report run(Model& model, Analysis& analysis) const {
    Report report;
    Rewriter rewriter(model, analysis, options_, report);
    std::size_t node_count = 0;
    // Each round visits every node. The last one applies nothing, so its refusals describe the final model.
    for (std::size_t before = 1; before != report.applied.size() || node_count == 0;) {
      before = report.applied.size();
      report.declined.clear();
      std::size_t seen = 1;
      for_each_node(*model.graph, [&](Node& node) {
        rewriter.enqueue(node);
        ++seen;
      });
      for (const Function& function : model.functions) seen += function.body->nodes().size();
      node_count = std::max(node_count, seen);
      while (Node* node = rewriter.dequeue()) {
        if (analysis.refresh(*node)) rewriter.enqueue_users(*node);
        try_passes(*node, rewriter);
        check_progress(report, node_count);
      }
      for (const Pass& pass : passes_) {
        rewriter.set_checking(pass.is_checked);
        if (pass.sweep) pass.sweep(rewriter);
      }
      check_progress(report, node_count);
    }
    return report;
  }

  /// The same with no operator knowledge: the facts are the constants and the inputs' declared types.
  Report run(Model& model) const {
    DeclaredFacts analysis;
    Report report = run(model, analysis);
    model.graph->purge();
    return report;
  }

 private:
  class DeclaredFacts : public Analysis {
   public:
    const Facts& facts(const Value& value) override {
      const auto [entry, is_new] = known_.try_emplace(&value);
      if (is_new && value.constant()) entry->second = Facts::of(*value.constant());
      if (is_new && value.is_graph_input() && !value.graph().owner()) entry->second = Facts::of(value.declared);
      return entry->second;
    }
    void forget(const Value& value) override { known_.erase(&value); }

   private:
    std::unordered_map<const Value*, Facts> known_;
  };

  void try_passes(Node& node, Rewriter& rewriter) const {
    const auto found = by_root_.find(node.domain.empty() ? node.op_type : node.domain + "." + node.op_type);
    for (const std::size_t index : found == by_root_.end() ? for_any_root_ : found->second) {
      const Pass& pass = passes_[index];
      rewriter.set_checking(pass.is_checked);
      if (rewriter.attempt(pass.name, node, [&] { return pass.rewrite(node, rewriter); })) return;
    }
  }

  // Passes that undo each other would never end.
  static void check_progress(const Report& report, std::size_t node_count) {
    if (report.applied.size() > 10'000 + 100 * node_count)
      fail(ErrorCode::internal, "the passes do not settle; the last rewrite was by ", report.applied.back().pass,
           " at ", report.applied.back().place);
  }

  std::vector<Pass> passes_;
  RewriteOptions options_;
  std::unordered_map<std::string, std::vector<std::size_t>> by_root_;
  std::vector<std::size_t> for_any_root_;
};

}  // namespace isonnx
