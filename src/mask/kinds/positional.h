#pragma once

#include "mask/node.h"

namespace grille::masks {

/// A rule that names keys by position. It finds their slots itself when the keys were reordered.
class PositionalRule : public Rule {
 public:
  /// `runs` is roughly how many runs a query has.
  PositionalRule(const Frame& frame, int64_t runs) : frame_(frame), runs_(runs) {}

  void select(Query query, RunSpan within, Runs& out) final;
  int64_t cost() const final;

 protected:
  /// Emits the positions that `query` sees, in ascending order. Those outside the bounds may be left out.
  virtual void emit(Query query, Emitter& emitter) = 0;
  /// Emits those positions or more, in about `budget` steps.
  virtual void emit_cover(Query query, int64_t budget, Emitter& emitter);

  const Frame& frame() const { return frame_; }

 private:
  Run all_keys() const { return {0, static_cast<int32_t>(frame_.keys)}; }
  void emit_within(Query query, Run bounds, Runs& out) {
    out.clear();
    Emitter emitter{bounds, out};
    emit(query, emitter);
  }
  void select_positions(Query query, RunSpan within, Runs& out);
  void narrow(Query query, int64_t budget, RunSpan within, Runs& out) final;
  void keep_nearby(RunSpan within, Runs& out) const;
  void renumber(RunSpan keys, std::span<const int32_t> numbers, Runs& out);

  Frame frame_;
  int64_t runs_;
  Runs positions_;
  Runs renumbered_;
  Runs scratch_;
  std::vector<uint64_t> words_;
};

/// The rule whose `emit` is a callable.
template <class Emit>
std::unique_ptr<Rule> positional_rule(const Frame& frame, int64_t runs, Emit emit) {
  class Emitting final : public PositionalRule {
   public:
    Emitting(const Frame& bound, int64_t count, Emit body)
        : PositionalRule(bound, count), body_(std::move(body)) {}

   private:
    void emit(Query query, Emitter& emitter) override { body_(query, emitter); }
    Emit body_;
  };
  return std::make_unique<Emitting>(frame, runs, std::move(emit));
}

}  // namespace grille::masks
