#include "grille/model/language_model.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "grille/io/checkpoint.h"
#include "model/adapters/adapter_config.h"
#include "offered/io/message.h"

namespace grille {
namespace {

void check_pair(const LanguageModel& pair, const std::string& tokenizer_name, const Observer& observer) {
  const ModelConfig& config = pair.model.config();
  const int64_t tokens = pair.tokenizer.vocab_size();
  // Published models pad their tables with unused rows, and some tokenizers gain a pad token later.
  constexpr int64_t spare_tokens = 8;
  const bool exact = config.family == "llama2.c";
  if (exact ? tokens != config.vocab_size : tokens > config.vocab_size + spare_tokens) {
    fail("{}: the tokenizer has {} tokens but the model has {}. Name the model's own with {}.",
         tokenizer_name, tokens, config.vocab_size, option("tokenizer"));
  }
  const auto is_special = [&](Token token) {
    return token < 0 || (token < tokens && pair.tokenizer.decode({&token, 1}).empty());
  };
  if (tokens != config.vocab_size && !config.stop_tokens.empty() &&
      std::ranges::none_of(config.stop_tokens, is_special)) {
    fail(
        "{}: the tokenizer has {} tokens to the model's {}, and the model's EOS, {}, is none of its special "
        "tokens. Name the model's own.",
        tokenizer_name, tokens, config.vocab_size, config.stop_tokens[0]);
  }
  if (tokens < config.vocab_size * 9 / 10) {
    observer.warn(
        fmt::format("{}: the tokenizer has only {} tokens and the model has {}. Is it the model's own?",
                    tokenizer_name, tokens, config.vocab_size));
  }
}

std::string tokenizer_beside(const std::filesystem::path& checkpoint, int64_t vocab_size) {
  const std::string sized = fmt::format("tok{}.bin", vocab_size);
  for (const char* name : {sized.c_str(), "tokenizer.model", "tokenizer.bin", "tokenizer.json"}) {
    const std::filesystem::path path = checkpoint.parent_path() / name;
    if (exists(io::quiet_status(path))) return path;
  }
  fail("{}: no {}, tokenizer.model, tokenizer.bin or tokenizer.json lies beside it. Name one with {}.",
       checkpoint.string(), sized, option("tokenizer"));
}

// A tokenizer_config.json alone marks one that cannot be read, and the base's must not stand in for that.
bool has_tokenizer(const io::ModelFiles& files) {
  return std::ranges::any_of(
      std::array{"tokenizer.json", "tokenizer.model", "tokenizer.bin", "vocab.txt", "tokenizer_config.json"},
      [&](const char* name) { return files.find(name).has_value(); });
}

LanguageModel with_tokenizer(Model model, const std::string& source, std::string name,
                             const Observer& observer) {
  const ModelConfig& config = model.config();
  if (name.empty()) {
    const bool borrows = !config.adapted.empty() && !has_tokenizer(io::ModelFiles(source, observer));
    name = borrows ? config.adapted : source;
    if (is_regular_file(io::quiet_status(name))) name = tokenizer_beside(name, config.vocab_size);
  }
  LanguageModel pair{std::move(model), Tokenizer::load(name, observer)};
  check_pair(pair, name, observer);
  return pair;
}

}  // namespace

std::string find_tokenizer(const std::string& source, const Observer& observer) {
  const std::filesystem::path path = source;
  const bool is_named_as_tokenizer = path.extension() == ".json" || path.extension() == ".model";
  if (is_regular_file(io::quiet_status(path))) {
    if (is_named_as_tokenizer || path.filename().string().starts_with("tok")) return source;
    return tokenizer_beside(source, io::read_llama2c(source).args.vocab_size);
  }
  if (!is_directory(io::quiet_status(path)) && (source.empty() || exists(io::quiet_status(path)) ||
                                                is_named_as_tokenizer || path.extension() == ".bin"))
    return source;
  const io::ModelFiles files(source, observer);
  const auto adapter = has_tokenizer(files) ? std::nullopt : files.find("adapter_config.json");
  const std::string base = adapter ? AdapterConfig(*adapter).base : "";
  if (base.empty()) return source;
  return is_regular_file(io::quiet_status(base)) ? find_tokenizer(base) : base;
}

LanguageModel LanguageModel::load(const std::string& source, const std::string& tokenizer,
                                  const Observer& observer) {
  return with_tokenizer(Model::load(source, observer), source, tokenizer, observer);
}

LanguageModel LanguageModel::load_adapter(const std::string& adapter, const std::string& base,
                                          const std::string& tokenizer, const Observer& observer) {
  return with_tokenizer(Model::load_adapter(adapter, base, observer), adapter, tokenizer, observer);
}

LanguageModel LanguageModel::load_with(const std::string& source, const LoadOptions& options,
                                       const Observer& observer) {
  return with_tokenizer(Model::load_with(source, options, observer), source, options.tokenizer, observer);
}

}  // namespace grille
