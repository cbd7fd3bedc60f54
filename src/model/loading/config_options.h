#pragma once

#include "grille/core/observer.h"
#include "grille/model/config.h"
#include "grille/ops/rowwise.h"
#include "offered/io/key_reader.h"

/// What the config.json of several families says in the same way.
namespace grille {

Activation activation_of(const io::KeyReader& name, std::string_view fallback);
/// One id or a list of them.
std::vector<Token> tokens_of(const io::KeyReader& ids);
/// Those of id2label, or two as transformers names them.
std::vector<std::string> labels_of(const io::KeyReader& options);
std::vector<std::string> default_labels(int64_t count);

/// RoPE's frequencies, from rope_parameters or the older rope_theta and rope_scaling.
std::vector<float> read_rope(const io::KeyReader& options, const ModelConfig& config);
/// Where rope_parameters has an object for each type of layer. The older rope_scaling applies if
/// `takes_scaling`.
std::vector<float> rope_of_layer_type(const io::KeyReader& options, bool slides, bool takes_scaling,
                                      double theta, const ModelConfig& config);

/// For each layer, whether layer_types has it slide; without that key, `usually(layer)`.
std::vector<bool> sliding_layers(const io::KeyReader& options, int64_t layers,
                                 const std::function<bool(int64_t)>& usually);

/// Refuses the options that nothing asked for, unless they are switched off. Publishers add notes of their
/// own, so given an observer for those, it only warns of a name that does not suggest the architecture.
void refuse_unread(const io::KeyReader& options, const Observer* notes = nullptr);

}  // namespace grille
