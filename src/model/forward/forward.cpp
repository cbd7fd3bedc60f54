#include <algorithm>

#include "grille/core/limits.h"
#include "model/blocks/query_blocks.h"
#include "model/network.h"
#include "offered/core/fail.h"

namespace grille {
namespace {

// A tape keeps each layer's states, queries, keys, values, attention and FFN. The last layer may have fewer
// rows.
void check_batch_fits(const Pass& pass, const Architecture& model) {
  const ModelConfig& config = model.config;
  const bool records = pass.tape.records();
  const double layers = records ? static_cast<double>(std::max<int64_t>(1, config.layers - 1)) : 1;
  const int64_t kept =
      config.width + 2 * (config.heads + config.kv_heads) * config.head_dim +
      (records ? config.width + config.ffn * (model.layers[0].feed_forward.gated ? 2 : 1) : 0);
  double floats = static_cast<double>(kept) * static_cast<double>(pass.layout.tokens.size());
  for (const BatchLayout::Span& span : pass.layout.spans) {
    const int64_t keys = span.state_rows + span.rows;
    // Relative scores keep the bias of a short sequence whole.
    if (has_transformer_xl_positions(model) && keys <= most_keys_in_one_block)
      floats += static_cast<double>(config.heads * span.rows * keys);
  }
  if (4 * layers * floats < 1e8) return;
  check_fits(4 * layers * floats, fmt::format("a batch of {} tokens", pass.layout.tokens.size()),
             records ? "Lower train.batch, and raise train.accumulate." : "");
}

Value run_one_stream(Pass& pass, const Network& network) {
  Stream stream = network.embedding.of_tokens(pass);
  const BatchLayout& layout = pass.layout;
  for (const BatchLayout::Span& span : layout.spans)
    span.keys->open(std::span(layout.positions).subspan(span.first_row, span.rows));
  for (const Layer& layer : network.layers) {
    Value in = layer.attention.enter(stream);
    // Of the last layer, nothing reads the other rows.
    const bool narrows = &layer == &network.layers.back() && !layout.wants_all;
    const KeysAndValues keys = layer.attention.keys_and_values(stream, in, !narrows);
    if (narrows) {
      if (in != stream.x) pass.tape.release(in);
      stream = stream.outputs();
      in = layer.attention.enter(stream);
    }
    layer.run(stream, in, keys);
    stream.show(layer.attention.index);
  }
  for (const BatchLayout::Span& span : layout.spans) span.keys->close();
  return stream.x;
}

}  // namespace

Value forward(Tape& tape, const Network& network, std::span<const Sequence> batch, const Dropout& dropout) {
  Pass pass{tape, network.spec.config, BatchLayout(network.spec, batch), dropout};
  check_batch_fits(pass, network.spec);
  const Value last = pass.layout.has_queries ? run_two_streams(pass, network) : run_one_stream(pass, network);
  network.visible_pairs += pass.visible_pairs;
  return average_outputs(pass, normalize(tape, last, network.final_norm));
}

}  // namespace grille
