#include <algorithm>

#include "offered/io/message.h"
#include "text/formats/added_vocabulary.h"
#include "text/formats/formats.h"

namespace grille::text {
namespace {

/// For some classes, transformers throws the file's steps away and builds its own, which is wrong for
/// models such as SmolLM2 that borrow a class. Here the steps stay, and a class sets only the prefix space.
void read_steps(const io::KeyReader& root, const TokenizerConfig& config, Pipeline& pipeline) {
  std::optional<bool> prefix_space;
  if (config.tokenizer_class == TokenizerClass::gpt2 || config.tokenizer_class == TokenizerClass::qwen2) {
    prefix_space = config.add_prefix_space.value_or(false);
  }
  const io::KeyReader pre_tokenizer = root["pre_tokenizer"];
  pipeline.normalizer = read_normalizer(root["normalizer"]);
  pipeline.pre_tokenizer = read_pre_tokenizer(pre_tokenizer, prefix_space);
  pipeline.decoder = read_decoder(root["decoder"]);
  if (config.tokenizer_class != TokenizerClass::llama) return;

  const bool add_space = config.add_prefix_space.value_or(true);
  if (pre_tokenizer.is_null() && !add_space) {
    pipeline.normalizer = {};  // the older form, whose normalizer adds the space
  } else if (pre_tokenizer.is_null() || pre_tokenizer["type"].text() != "Metaspace") {
    return;
  }
  const PrependScheme scheme = config.legacy ? PrependScheme::always : PrependScheme::first;
  pipeline.pre_tokenizer = metaspace_pre_tokenizer({.mark = std::string(space_mark),
                                                    .prepend = add_space ? scheme : PrependScheme::never,
                                                    .split = false});
  pipeline.decoder = llama_decoder(add_space);
}

void read_added_tokens(const io::KeyReader& list, const TokenizerFile& file, AddedVocabulary& added) {
  if (list.is_null()) return;
  for (const io::KeyReader& description : list.items()) {
    AddedToken token = read_added_token(description, false);
    token.id = description["id"].integer(0, INT32_MAX);
    added.add(std::move(token), file.path);
  }
}

/// For a tokenizer.json that comes without the names of its tokens.
void guess_roles(const AddedVocabulary& added, Pipeline& pipeline) {
  const auto first_special = [&](std::initializer_list<const char*> spellings) -> std::optional<Token> {
    for (const char* spelling : spellings) {
      const std::optional<Token> token = added.find(spelling);
      if (token && pipeline.special_ids.contains(*token)) return token;
    }
    return std::nullopt;
  };
  pipeline.special.bos = first_special({"<|begin_of_text|>", "<s>", "<|endoftext|>"});
  pipeline.special.eos = first_special({"<|end_of_text|>", "</s>", "<|endoftext|>"});
  pipeline.special.mask = first_special({"[MASK]", "<mask>"});
  if (pipeline.special.mask && !pipeline.special.pad)
    pipeline.special.pad = first_special({"[PAD]", "<pad>"});
}

void warn_of_unused_settings(const io::KeyReader& root, const TokenizerFile& file,
                             const SpecialTokens& special) {
  for (const char* setting : {"truncation", "padding"}) {
    // In a model's folder they are only what its last call left behind.
    if (root[setting].is_null() || !file.config.path.empty()) continue;
    file.observer.warn(io::about(file.path, "its {} is not applied, as in transformers", setting));
  }
  if (file.config.tokenizer_class == TokenizerClass::other) {
    file.observer.warn(io::about(file.config.path,
                                 "the tokenizer_class {} is not known, so tokenizer.json is taken as it is",
                                 io::quote(file.config.class_name)));
  }
  const auto check = [&](const char* setting, std::optional<bool> asked, std::optional<Token> token,
                         const std::vector<Token>& around) {
    if (!asked || !token || *asked == (std::ranges::count(around, *token) > 0)) return;
    file.observer.warn(io::about(file.config.path,
                                 "{} is {}, but tokenizer.json's post_processor decides, as in transformers",
                                 setting, *asked));
  };
  check("add_bos_token", file.config.add_bos, special.bos, special.prefix);
  check("add_eos_token", file.config.add_eos, special.eos, special.suffix);
}

}  // namespace

Pipeline read_tokenizer_json(const TokenizerFile& file) {
  const io::KeyReader root = io::KeyReader::parse(file.contents, file.path);
  if (!root["model"].is_object())
    io::fail_in(file.path, "this is not a tokenizer.json: it has no model object");
  root.allow_only({"version", "truncation", "padding", "added_tokens", "normalizer", "pre_tokenizer",
                   "post_processor", "decoder", "model"});
  if (root["version"].text("1.0") != "1.0") root["version"].refuse_value();

  Pipeline pipeline;
  pipeline.model = read_subword_model(root["model"]);
  read_steps(root, file.config, pipeline);

  AddedVocabulary added(pipeline.model->vocabulary(), file.observer);
  read_added_tokens(root["added_tokens"], file, added);
  if (const io::KeyReader padding = root["padding"]; !padding.is_null()) {
    pipeline.special.pad = added.find(std::string(padding["pad_token"].text()));
  }
  added.add(file.config, pipeline.special);
  added.install(pipeline);
  if (file.config.named.empty()) guess_roles(added, pipeline);

  read_post_processor(root["post_processor"], pipeline);
  pipeline.has_offsets = true;
  warn_of_unused_settings(root, file, pipeline.special);
  return pipeline;
}

}  // namespace grille::text
