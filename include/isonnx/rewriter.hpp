#pragma once

#include <deque>
#include <functional>
#include <isonnx/detail/function_ref.hpp>
#include <isonnx/detail/hash_tables.hpp>
#include <isonnx/facts.hpp>
#include <isonnx/model.hpp>
#include <isonnx/options.hpp>
#include <isonnx/report.hpp>

namespace isonnx {

class Rewriter;

/// What a run of passes may do.
struct RewriteOptions {
  Level level = Level::exact;
  /// Stop after this many rewrites, to bisect a fault.
  std::size_t max_rewrites = std::numeric_limits<std::size_t>::max();
  /// Whether the result stays inside a `Session`, so that neither its file size nor other engines matter.
  bool for_session = false;
  Limits limits{};
  /// A copy of `builtin_operators()` with your own added, so that their shapes are known.
  const OperatorRegistry* operators = nullptr;
  /// Is shown each node that an applied rewrite has left unused, just before it is erased.
  std::function<void(std::string_view pass, const Node& node, const Rewriter& rewriter)> on_erase{};
};

/// The one way for a pass to edit a model. It keeps graph outputs and their names, takes back the edits of a rewrite
/// that declines or throws, erases what a rewrite leaves unused, and queues the nodes that are worth another look.
///
/// A rewrite must not change what an existing value holds: it computes the same thing another way, and calls `replace`.
class Rewriter {
 public:
  Rewriter(Model& model, Analysis& analysis, const RewriteOptions& options, Report& report)
      : model_(model), analysis_(analysis), options_(options), report_(report) {}

  Model& model() const { return model_; }
  const RewriteOptions& options() const { return options_; }
  /// Whether rewrites that change rounding are allowed.
  bool is_relaxed() const { return options_.level == Level::relaxed; }
  /// The version of the standard operator set that new nodes are written in.
  int opset() const { return model_.opset(); }
  /// What is known of a value's type, shape and contents.
  const Facts& facts(const Value* value) const { return analysis_.facts(*value); }
  /// What is known of the bounds on its elements.
  Range range(const Value* value) const { return analysis_.range(*value); }
  /// Whether the node, a subgraph of it or a function that it calls may draw random numbers. An unknown operator may.
  /// Such a node must not be merged, folded, copied, or moved out of a loop.
  bool is_random(const Node& target) const { return analysis_.is_random(target); }

  /// The bytes of the constants that rewrites have added so far, less those of the ones that they have erased.
  std::int64_t growth() const { return growth_; }

  /// New nodes and constants go in front of `node`. At first that is the root of the match.
  void insert_before(Node& node) { insertion_point_ = &node; }

  /// Lets `op` and `node` name operators of another domain. It does nothing if the model imports that already.
  void import_domain(std::string domain, int version = 1) {
    if (model_.opset(domain) > 0) return;
    model_.opsets.push_back({std::move(domain), version});
    undo_.emplace_back([this] { model_.opsets.pop_back(); });
  }

  /// Adds a node: "Relu", or "com.microsoft.Gelu". A null input is an omitted one.
  Node& node(std::string_view op_type, const std::vector<Value*>& inputs, Attributes attributes = {},
             std::size_t output_count = 1) {
    const OperatorName name = name_of(op_type);
    const std::string stem = join_text(name.op_type, "_", report_.applied.size());
    Node& added = insertion_point_->graph().add_node(name.op_type, insertion_point_);
    added.domain = name.domain;
    added.opset = model_.opset(name.domain);
    added.origin = insertion_point_->origin;
    added.attributes = std::move(attributes);
    for (Value* input : inputs) added.set_input(added.inputs().size(), input);
    for (std::size_t i = 0; i < output_count; ++i) added.add_output(stem);
    edits_.written.push_back(&added);
    note_added(added);
    return added;
  }

  /// Adds a node with one output, and returns that.
  Value* op(std::string_view op_type, const std::vector<Value*>& inputs, Attributes attributes = {}) {
    return node(op_type, inputs, std::move(attributes)).output();
  }

  /// Adds an initializer.
  Value* constant(Tensor contents, std::string name = {}) {
    if (name.empty()) name = join_text("constant_", report_.applied.size());
    return note_added(insertion_point_->graph().add_initializer(std::move(name), std::move(contents)));
  }

  /// Adds a copy of `original`, which reads the values that `cloner` maps its inputs to.
  Node& clone(const Node& original, Cloner& cloner) {
    Node& added = cloner.clone(original, insertion_point_->graph(), insertion_point_);
    note_added(added);
    return added;
  }

  /// Adds copies of the constants and nodes of `body`, and returns the copies of its outputs.
  std::vector<Value*> inline_graph(const Graph& body, Cloner& cloner) {
    for (const Value& each : body.initializers()) note_added(cloner.clone(each, insertion_point_->graph()));
    for (const Node& each : body.nodes()) clone(each, cloner);
    std::vector<Value*> results;
    for (Value* output : body.outputs()) results.push_back(cloner(output));
    return results;
  }

  /// Sets an input; null omits it.
  void set_input(Node& target, std::size_t index, Value* value) {
    Value* old = target.input(index);
    undo_.emplace_back([&target, index, old, count = target.inputs().size()] {
      target.set_input(index, old);
      target.truncate_inputs(count);
    });
    target.set_input(index, value);
    if (old) loose_values_.push_back(old);
    edits_.touched.push_back(&target);
  }

  /// Sets all inputs.
  void set_inputs(Node& target, const std::vector<Value*>& values) {
    for (std::size_t i = 0; i < std::max(values.size(), target.inputs().size()); ++i)
      set_input(target, i, i < values.size() ? values[i] : nullptr);
    target.truncate_inputs(values.size());
  }

  /// These edit a node in place. Its outputs must hold what they did.
  void set_attribute(Node& target, Attribute attribute) { edit(target).set_attribute(std::move(attribute)); }
  void remove_attribute(Node& target, std::string_view name) { edit(target).remove_attribute(name); }
  void set_op_type(Node& target, std::string_view op_type) {
    const OperatorName name = name_of(op_type);
    edit(target).op_type = name.op_type;
    if (target.domain != name.domain) target.opset = model_.opset(name.domain);
    target.domain = name.domain;
    edits_.written.push_back(&target);
  }

  /// Whether `replace` can do without an Identity node. It needs one where `old` is a graph output whose name
  /// `replacement` cannot take: an input, another output, or a value of an outer graph.
  static bool can_forward(const Value* old, const Value* replacement) {
    return !old->is_graph_output() || (&replacement->graph() == &old->graph() && !replacement->is_graph_input() &&
                                       !replacement->is_graph_output());
  }

  /// Makes all that read `old` read `replacement`, which must hold the same and be defined before them.
  void replace(Value* old, Value* replacement) {
    if (old == replacement) return;
    if (!old || !replacement) fail(ErrorCode::internal, "`replace` was given a null value");
    edits_.replaced.emplace_back(old, replacement);
    Value* as_output = old->is_graph_output() ? take_over_output(old, replacement) : nullptr;
    for (const Use use : std::vector<Use>(old->uses().begin(), old->uses().end())) {
      if (use.node == replacement->producer()) continue;
      if (!use.node->is_return()) {
        set_input(*use.node, use.index, replacement);
      } else if (as_output) {
        set_input(*use.node, use.index, as_output);
      }
    }
    loose_values_.push_back(old);
  }

  /// Has the node erased when the rewrite ends, if none of its outputs is read by then.
  void erase_if_unused(Node& target) { loose_nodes_.push_back(&target); }
  /// The same for an initializer.
  void erase_if_unused(Value* constant) { loose_values_.push_back(constant); }

  /// Runs one rewrite of `pass` at `root`, and reports its outcome. Returns whether it was applied. The pass manager
  /// calls this for each match; a pass that sweeps the whole model calls it itself.
  bool attempt(std::string_view pass, Node& root, FunctionRef<Outcome()> rewrite) {
    if (is_exhausted()) return false;
    insert_before(root);
    Outcome outcome;
    try {
      outcome = rewrite();
      if (is_checking_ && outcome.kind == Outcome::Kind::applied) check(pass);
    } catch (const Error& error) {
      roll_back();
      throw error.within(join_text("pass ", pass, " at ", place_of(root)));
    } catch (...) {
      roll_back();
      throw;
    }
    if (outcome.kind != Outcome::Kind::applied) {
      roll_back();
      if (outcome.kind != Outcome::Kind::no_match)
        report_.declined.push_back({std::string(pass), place_of(root), std::move(outcome.reason),
                                    outcome.kind == Outcome::Kind::needs_relaxed});
      return false;
    }
    report_.applied.push_back({std::string(pass), place_of(root), std::move(outcome.reason)});
    commit();
    return true;
  }

  /// From now on, a rewrite that leaves the model invalid is taken back, and throws.
  void set_checking(bool is_checking) { is_checking_ = is_checking; }

  /// Whether `max_rewrites` has been reached.
  bool is_exhausted() const { return report_.applied.size() >= options_.max_rewrites; }

  /// Puts a node on the worklist, unless it is there.
  void enqueue(Node& target) {
    Node* subject = target.is_return() ? target.graph().owner() : &target;
    if (subject && !subject->is_erased() && queued_.insert(subject).second) worklist_.push_back(subject);
  }

  /// Puts the readers of a node's outputs on the worklist.
  void enqueue_users(const Node& producer) {
    for (const Value* output : producer.outputs())
      for (const Use& use : output ? output->uses() : std::span<const Use>()) enqueue(*use.node);
  }

  /// Takes the next node off the worklist; null when it is empty.
  Node* dequeue() {
    while (!worklist_.empty()) {
      Node* next = worklist_.front();
      worklist_.pop_front();
      queued_.erase(next);
      if (!next->is_erased()) return next;
    }
    return nullptr;
  }

 private:
  struct OperatorName {
    std::string domain;
    std::string op_type;
  };

  OperatorName name_of(std::string_view text) const {
    const std::size_t dot = text.rfind('.');
    OperatorName name = {std::string(text.substr(0, dot == text.npos ? 0 : dot)), std::string(text.substr(dot + 1))};
    if (!name.domain.empty() && model_.opset(name.domain) == 0)
      fail(ErrorCode::invalid_argument, "import the domain '", name.domain, "' first");
    return name;
  }

  void check(std::string_view pass) {
    try {
      analysis_.check(edits_);
    } catch (const Error& error) {
      fail(ErrorCode::internal, error.what(), "; this invalid model is caused by rewrite ", report_.applied.size() + 1,
           ": ", pass);
    }
  }

  static std::string place_of(const Node& root) {
    return root.is_return() ? join_text("graph '", root.graph().name, "'") : to_string(root);
  }

  template <class Visit>
  static void visit_with_subgraphs(Node& top, const Visit& visit) {
    visit(top);
    for (const Subgraph& subgraph : top.subgraphs()) {
      for (Node& inner : subgraph.graph->nodes()) visit_with_subgraphs(inner, visit);
      visit(subgraph.graph->return_node());
    }
  }

  void note_added(Node& added) {
    loose_nodes_.push_back(&added);
    visit_with_subgraphs(added, [this](Node& each) { edits_.touched.push_back(&each); });
    undo_.emplace_back([this, &added] { discard(added); });
  }

  Value* note_added(Value* added) {
    growth_ += static_cast<std::int64_t>(added->initializer.held_bytes());
    return loose_values_.emplace_back(added);
  }

  Node& edit(Node& target) {
    undo_.emplace_back([&target, name = OperatorName{target.domain, target.op_type}, version = target.opset,
                        attributes = target.attributes] {
      target.domain = name.domain;
      target.op_type = name.op_type;
      target.opset = version;
      target.attributes = attributes;
    });
    edits_.touched.push_back(&target);
    return target;
  }

  // The value that stands for the graph output `old` from now on, under its name; null where `old` has to stay.
  Value* take_over_output(Value* old, Value* replacement) {
    Value* heir = replacement;
    if (!can_forward(old, replacement)) {
      const Node* identity = old->produced_by("Identity");
      if (!old->producer() || (identity && identity->input(0) == replacement)) return nullptr;
      Node* const resume = std::exchange(insertion_point_, &old->graph().return_node());
      heir = op("Identity", {replacement});
      insertion_point_ = resume;
    }
    if (old->is_graph_input()) return nullptr;
    const auto swap_descriptions = [old, heir] {
      std::swap(old->name, heir->name);
      std::swap(old->declared, heir->declared);
      std::swap(old->annotations, heir->annotations);
    };
    swap_descriptions();
    undo_.emplace_back(swap_descriptions);
    return heir;
  }

  void discard(Node& target) {
    visit_with_subgraphs(target, [this](Node& each) {
      for (const Value* output : each.outputs())
        if (output) analysis_.forget(*output);
    });
    target.graph().erase(target);
  }

  void erase_if_unused_initializer(Value* value) {
    if (value->is_used() || value->producer() || !value->constant()) return;
    growth_ -= static_cast<std::int64_t>(value->initializer.held_bytes());
    analysis_.forget(*value);
    value->graph().erase(*value);
  }

  void commit() {
    undo_.clear();
    while (!loose_values_.empty() || !loose_nodes_.empty()) {
      for (Value* value : std::exchange(loose_values_, {})) {
        if (value->producer()) loose_nodes_.push_back(value->producer());
        erase_if_unused_initializer(value);
      }
      for (Node* loose : std::exchange(loose_nodes_, {})) {
        if (loose->is_erased() || loose->is_used()) continue;
        visit_with_subgraphs(*loose, [this](Node& each) {
          for (Value* input : each.inputs())
            if (input) loose_values_.push_back(input);
        });
        if (options_.on_erase) options_.on_erase(report_.applied.back().pass, *loose, *this);
        discard(*loose);
      }
    }
    for (Node* each : edits_.touched) enqueue(*each);
    edits_ = {};
  }

  void roll_back() {
    for (; !undo_.empty(); undo_.pop_back()) undo_.back()();
    for (Value* value : loose_values_) erase_if_unused_initializer(value);
    loose_values_.clear();
    loose_nodes_.clear();
    edits_ = {};
  }

  Model& model_;
  Analysis& analysis_;
  RewriteOptions options_;
  Report& report_;
  Node* insertion_point_ = nullptr;
  std::deque<Node*> worklist_;
  detail::HashSet<const Node*> queued_;
  std::int64_t growth_ = 0;
  bool is_checking_ = false;

  // The rewrite under way.
  std::vector<std::function<void()>> undo_;
  Edits edits_;
  std::vector<Node*> loose_nodes_;
  std::vector<Value*> loose_values_;
};

}  // namespace isonnx
