#include "train/data/cached_text.h"

#include <nlohmann/json.hpp>

#include "grille/io/file.h"
#include "grille/io/shards.h"
#include "grille/model/language_model.h"
#include "grille/text/tokenizer_files.h"
#include "offered/io/data_input.h"
#include "offered/io/digest.h"
#include "offered/io/json_file.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"
#include "train/data/corpus.h"
#include "train/recipe/keys.h"

namespace grille::train {
namespace {

using nlohmann::json;

/// The choice goes along with the tokenizer, so that each command reads texts as training did.
void write_tokenizer(const std::filesystem::path& folder, TokenizerFiles files, const FullRecipe& recipe) {
  if (const Switch reads = recipe.data.special_tokens; reads && files.contains("tokenizer_config.json")) {
    json config = json::parse(files["tokenizer_config.json"]);
    if (config.value(special_tokens_key, false) != *reads) {
      config[special_tokens_key] = *reads;
      files["tokenizer_config.json"] = config.dump(2) + '\n';
    }
  } else if (reads == true) {
    io::fail_in(recipe.source, "data.special_tokens needs a tokenizer that has a tokenizer_config.json.");
  }
  for (const auto& [name, contents] : files) io::write_file(folder / name, contents);
}

}  // namespace

std::string settings_of(const FullRecipe& recipe, std::string_view names) {
  const json given = given_keys(recipe.given);
  json chosen;
  for (const std::string_view name : io::split(names, ' '))
    chosen.push_back(given.value(std::string(name), json()));
  return chosen.dump();
}

std::string text_key(const FullRecipe& recipe, const std::string& path) {
  if (recipe.data.synthetic) return path + settings_of(recipe, "data.synthetic data.length model.max_length");
  return io::fingerprint_data(path, true) + *recipe.objective +
         settings_of(
             recipe,
             "data.format data.separator data.text_column data.label_column data.label_values data.encoding");
}

std::filesystem::path tokenizer_folder(const FullRecipe& recipe, const Objective& objective,
                                       const std::string& train_key, const Cache& cache,
                                       const Observer& observer) {
  const std::string kind = recipe.data.tokenizer.value_or("");
  const std::string special = recipe.data.special_tokens ? settings_of(recipe, "data.special_tokens") : "";
  if (kind == "words" || kind == "sentencepiece") {
    return cache.entry(train_key + settings_of(recipe, "data.tokenizer data.vocab_size data.lowercase") +
                           special + recipe.data.pair_column.value_or(""),
                       [&](const auto& folder) {
                         const TextSource text = objective.text_of(*recipe.data.train);
                         write_tokenizer(folder,
                                         kind == "words"
                                             ? words_tokenizer(text, *recipe.data.vocab_size,
                                                               *recipe.data.lowercase, fills_blanks(recipe))
                                             : sentencepiece_tokenizer(text, *recipe.data.vocab_size),
                                         recipe);
                       });
  }
  for (const std::string_view own : {"bytes", "words", "sentencepiece"}) {
    if (kind != own && kind.size() > 3 && own.starts_with(io::lower_case(kind)))
      io::fail_in(recipe.source, "there is no tokenizer '{}'. Did you mean '{}'?", kind, own);
  }
  const TokenizerFiles files =
      recipe.data.synthetic ? bits_tokenizer()
      : kind == "bytes"
          ? bytes_tokenizer()
          : copy_tokenizer(find_tokenizer(kind.empty() ? *recipe.model.from : kind, observer), observer);
  std::string key;
  for (const auto& [name, contents] : files) key += name + io::sha256(contents);
  return cache.entry(key + special, [&](const auto& folder) { write_tokenizer(folder, files, recipe); });
}

Corpus cached_corpus(const Cache& cache, const std::string& key, const std::string& path,
                     const WriteCorpus& write, const Observer& observer) {
  // They are kept without the file's name, since it may move.
  const std::string prefix = io::about(path, "");
  io::shards_of(path, observer);  // which files are left out is no part of the key
  constexpr const char* warnings_file = "warnings.json";
  bool is_new = false;
  const std::filesystem::path folder = cache.entry(key, [&](const std::filesystem::path& draft) {
    is_new = true;
    json warnings = json::array();
    const auto keep = [&](const std::string& message) {
      observer.warn(message);
      if (!message.starts_with(prefix) || !std::filesystem::is_directory(path))
        warnings.push_back(message.substr(message.starts_with(prefix) ? prefix.size() : 0));
    };
    CorpusWriter writer(draft);
    writer.finish(write(writer, {observer.on_progress, keep, observer.spelling}));
    io::write_file(draft / warnings_file, warnings.dump(-1, ' ', false, json::error_handler_t::replace));
  });
  Corpus corpus(folder);
  for (const json& warning : is_new ? json::array() : io::read_json(folder / warnings_file))
    observer.warn(prefix + warning.get<std::string>());
  if (corpus.tokens.empty()) io::fail_in(path, "it holds no text");
  return corpus;
}

}  // namespace grille::train
