#include "model/blocks/feed_forward.h"

#include "offered/ops/row_blocks.h"

namespace grille {

FeedForward::FeedForward(const Loader& loader, const LayerSpec& layer)
    : activation_(layer.feed_forward.activation),
      residual_(loader, layer.feed_forward_residual, loader.names.ffn_norm) {
  const ModelConfig& config = loader.config;
  const bool bias = layer.feed_forward.bias;
  const auto load = [&](std::string_view name, int64_t half) {
    if (loader.names.gate != loader.names.up)
      return loader.weights.dense(loader.module(name, config.ffn, config.width, bias));
    return loader.weights.dense(loader.module(name, 2 * config.ffn, config.width, bias),
                                {{half * config.ffn, config.ffn}});
  };
  if (layer.feed_forward.gated) gate_ = load(loader.names.gate, 0);
  up_ = load(loader.names.up, 1);
  residual_.load_end(loader, loader.module(loader.names.down, config.width, config.ffn, bias),
                     loader.names.ffn_out_norm);
}

Value FeedForward::on_rows(Stream& stream, const Value& x) const {
  Tape& tape = stream.pass->tape;
  const Value in = residual_.enter(tape, x);
  const std::array denses{gate_, up_};
  const std::vector<Value> wide = project_all(tape, in, std::span(denses).last(gate_ ? 2 : 1));
  if (in != x) tape.release(in);
  const Value active = activate(tape, activation_, wide[0], gate_ ? wide[1] : nullptr);
  Value out = residual_.leave(stream, x, active);
  tape.release(active);
  return out;
}

void FeedForward::run(Stream& stream) const {
  // In inference the widest activations exist for this many tokens at a time.
  constexpr int64_t block = 1536;
  const Buffer all = stream.x->value;
  if (stream.pass->tape.records() || stream.pass->dropout.rate > 0 || all.view.rows <= block) {
    stream.x = on_rows(stream, stream.x);
    return;
  }
  for (int64_t first = 0; first < all.view.rows; first += block) {
    const Matrix rows = all.view.slice_rows(first, std::min(block, all.view.rows - first));
    const Value out = on_rows(stream, std::make_shared<Variable>(Variable{{all.memory, rows}}));
    if (out->value.view.data != rows.data) copy_rows(rows, out->value.view);
  }
}

}  // namespace grille
