#include <algorithm>
#include <nlohmann/json.hpp>

#include "grille/io/file.h"
#include "grille/text/tokenizer_files.h"
#include "offered/io/json_file.h"
#include "offered/io/message.h"
#include "text/formats/formats.h"

namespace grille {
namespace {

std::string class_to_store(const text::TokenizerConfig& config, bool has_json) {
  using enum text::TokenizerClass;
  const text::TokenizerClass kind = config.tokenizer_class;
  if (kind == generic && has_json) return "PreTrainedTokenizerFast";
  if (kind == generic || kind == llama) return "LlamaTokenizer";
  if (kind == gpt2) return "GPT2Tokenizer";
  return kind == qwen2 ? "Qwen2Tokenizer" : config.class_name;
}

}  // namespace

// transformers' own conversion of a SentencePiece model drops a leading space, so a tokenizer.json goes with
// it.
TokenizerFiles text::files_for_one(const std::filesystem::path& path, const std::string& contents,
                                   const text::Pipeline& pipeline) {
  const std::string extension(text::extension_for(path, contents));
  TokenizerFiles files = {{"tokenizer" + extension, contents}};
  if (const auto converted =
          extension == ".model" ? text::sentencepiece_to_json(contents, path) : std::nullopt)
    files["tokenizer.json"] = *converted;
  if (!files.contains("tokenizer.json")) return files;
  nlohmann::ordered_json config = {{"tokenizer_class", "PreTrainedTokenizerFast"}};
  const SpecialTokens& special = pipeline.special;
  for (const auto& [role, token] : {std::pair{"bos_token", special.bos},
                                    {"eos_token", special.eos},
                                    {"pad_token", special.pad},
                                    {"mask_token", special.mask}}) {
    if (token) config[role] = *pipeline.piece(*token);
  }
  files["tokenizer_config.json"] = config.dump(2) + '\n';
  return files;
}

TokenizerFiles copy_tokenizer(const std::string& source, const Observer& observer) {
  const text::Pipeline pipeline = text::load_pipeline(source, observer);
  const auto json_of_vocab = [&](const std::filesystem::path& path, const text::TokenizerConfig& config) {
    return text::vocab_txt_to_json({path, io::read_file(path), config, {}});
  };
  if (text::is_vocab_txt(source))
    return text::files_for_one("tokenizer.json", json_of_vocab(source, text::config_beside(source)),
                               pipeline);
  if (is_regular_file(io::quiet_status(source)))
    return text::files_for_one(source, io::read_file(source), pipeline);
  const io::ModelFiles folder(source, observer);
  TokenizerFiles files;
  for (const char* name : {"tokenizer.json", "tokenizer.model", "tokenizer.bin", "special_tokens_map.json",
                           "added_tokens.json", "chat_template.jinja"}) {
    if (const auto path = folder.find(name)) files[name] = io::read_file(*path);
  }
  // The class may have come from the model's config, which does not go along.
  const std::optional<std::filesystem::path> path = folder.find("tokenizer_config.json");
  nlohmann::json config = path ? io::read_json(*path) : nlohmann::json::object();
  const text::TokenizerConfig known = text::read_tokenizer_config(folder);
  if (std::ranges::none_of(files, [](const auto& file) { return file.first.starts_with("tokenizer."); }))
    files["tokenizer.json"] = json_of_vocab(folder.require("vocab.txt"), known);
  if (known.path.empty() && files.size() == 1)
    return text::files_for_one(files.begin()->first, files.begin()->second, pipeline);
  config["tokenizer_class"] = class_to_store(known, files.contains("tokenizer.json"));
  for (const auto& [role, token] :
       {std::pair{"pad_token", pipeline.special.pad}, {"mask_token", pipeline.special.mask}}) {
    if (token && pipeline.special.mask && !config.contains(role)) config[role] = *pipeline.piece(*token);
  }
  if (files.contains("tokenizer.json") || files.contains("tokenizer.model"))
    files["tokenizer_config.json"] = config.dump(2) + '\n';
  return files;
}

}  // namespace grille
