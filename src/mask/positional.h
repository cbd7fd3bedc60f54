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

  const Frame& frame() const { return frame_; }

 private:
  void find_slots();

  Frame frame_;
  int64_t runs_;
  Runs positions_;
  Runs slots_;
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
