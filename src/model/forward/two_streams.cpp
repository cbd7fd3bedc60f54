// Two-stream attention (Yang et al., 2019). The content stream has a row for each token, and makes the keys.
// The query stream has one for each output, which knows its position but never its token, and reads those
// keys under its own masks. Both go through the same layers.

#include "model/network.h"
#include "offered/core/fail.h"

namespace grille {

Value run_two_streams(Pass& pass, const Network& network) {
  if (!network.embedding.query) fail("model: it has no query stream. Only a permutation model does.");
  const bool reads_final = network.spec.queries_read_final;
  for (const BatchLayout::Span& span : pass.layout.spans) {
    if (reads_final && span.sequence->memory != nullptr)
      fail("model: its query stream reads the final states, which a memory does not hold.");
  }
  Stream content = network.embedding.of_tokens(pass);
  Stream queries = network.embedding.of_queries(pass);
  const auto advance_queries = [&](const Layer& layer, const KeysAndValues& keys) {
    layer.run(queries, layer.attention.enter(queries), keys);
    queries.show(layer.attention.index);
  };
  for (const Layer& layer : network.layers) {
    const Value in = layer.attention.enter(content);
    const KeysAndValues keys = layer.attention.keys_and_values(content, in);
    if (reads_final || &layer != &network.layers.back()) {
      layer.run(content, in, keys);
    } else if (in != content.x) {
      pass.tape.release(in);
    }
    if (!reads_final) advance_queries(layer, keys);
  }
  for (const Layer& layer : network.layers) {
    if (reads_final)
      advance_queries(layer, layer.attention.keys_and_values(content, layer.attention.enter(content)));
  }
  return queries.x;
}

}  // namespace grille
