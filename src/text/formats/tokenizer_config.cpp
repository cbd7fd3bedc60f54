#include "text/formats/tokenizer_config.h"

#include <algorithm>
#include <charconv>

#include "grille/io/file.h"
#include "grille/text/tokenizer_files.h"
#include "offered/io/strings.h"

namespace grille::text {
namespace {

TokenizerClass class_for(std::string_view name, std::string_view model_type) {
  // For these types transformers distrusts the name.
  if (model_type == "mistral" || model_type == "ministral") return TokenizerClass::generic;
  if (model_type == "qwen2") return TokenizerClass::qwen2;
  if (name.ends_with("Fast")) name.remove_suffix(4);
  if (name == "GPT2Tokenizer" || (name.empty() && model_type == "gpt2")) return TokenizerClass::gpt2;
  if (name == "Qwen2Tokenizer" || (name.empty() && model_type == "qwen3")) return TokenizerClass::qwen2;
  if (name == "GemmaTokenizer") return TokenizerClass::gemma;
  if (name == "LlamaTokenizer") return TokenizerClass::llama;
  if (io::is_one_of(name, "DistilBertTokenizer MPNetTokenizer XLMRobertaTokenizer CamembertTokenizer"))
    return TokenizerClass::encoder;
  const bool generic = name.empty() || io::is_one_of(name,
                                                     "PreTrainedTokenizer TokenizersBackend BloomTokenizer "
                                                     "BertTokenizer RobertaTokenizer XLNetTokenizer");
  return generic ? TokenizerClass::generic : TokenizerClass::other;
}

std::vector<NamedToken> default_tokens(TokenizerClass tokenizer_class) {
  const auto named = [](const char* role, const char* content) {
    return NamedToken{role, {.content = content, .special = true}, true};
  };
  const char* end = "<|endoftext|>";
  switch (tokenizer_class) {
    case TokenizerClass::gemma:
      return {named("bos_token", "<bos>"), named("eos_token", "<eos>"), named("unk_token", "<unk>"),
              named("pad_token", "<pad>"), named("mask_token", "<mask>")};
    case TokenizerClass::gpt2:
      return {named("bos_token", end), named("eos_token", end)};
    case TokenizerClass::qwen2:
      return {named("eos_token", end), named("unk_token", end), named("pad_token", end)};
    case TokenizerClass::llama:
      return {named("bos_token", "<s>"), named("eos_token", "</s>"), named("unk_token", "<unk>")};
    default:
      return {};
  }
}

/// Reads each "..._token", where null removes the default, and the lists of further special tokens.
void read_named_tokens(const io::KeyReader& settings, std::vector<NamedToken>& named) {
  for (const io::KeyReader& value : settings.members()) {
    const std::string role(value.key());
    if (role.ends_with("_token") && !role.starts_with("add_")) {
      std::erase_if(named, [&](const NamedToken& earlier) { return earlier.role == role; });
      if (!value.is_null()) named.push_back({role, read_added_token(value, true)});
    } else if ((role == "additional_special_tokens" || role == "extra_special_tokens") && !value.is_null()) {
      for (const io::KeyReader& item : value.is_object() ? value.members() : value.items()) {
        named.push_back({role, read_added_token(item, true)});
      }
    }
  }
}

/// Tokens that are new to the vocabulary get their ids in this order.
int place_of(const NamedToken& named) {
  constexpr std::string_view roles[] = {"bos_token", "eos_token", "unk_token", "sep_token",
                                        "pad_token", "cls_token", "mask_token"};
  return (std::ranges::find(roles, named.role) - roles) + (named.role.ends_with("_tokens") ? 1 : 0);
}

void read_added_tokens_decoder(const io::KeyReader& tokens, TokenizerConfig& config) {
  for (const io::KeyReader& value : tokens.members()) {
    AddedToken& token = config.added.emplace_back(read_added_token(value, false));
    const std::string_view key = value.key();
    if (std::from_chars(key.begin(), key.end(), token.id).ptr != key.end() || token.id < 0) {
      value.refuse("must have a token id as its key");
    }
  }
}

/// A file of its own outranks the configuration's, which is one template or a list of named ones.
std::map<std::string, std::string> read_chat_templates(const io::ModelFiles& files,
                                                       const io::KeyReader& settings) {
  if (const auto path = files.find("chat_template.jinja")) return {{"default", io::read_file(*path)}};
  const nlohmann::json stored = settings.json().value("chat_template", nlohmann::json());
  if (stored.is_string()) return {{"default", stored.get<std::string>()}};
  std::map<std::string, std::string> named;
  for (const nlohmann::json& own : stored) {
    if (own.contains("name") && own["name"].is_string() && own.contains("template") &&
        own["template"].is_string())
      named[own["name"]] = own["template"];
  }
  return named;
}

/// The two files that came before added_tokens_decoder.
void read_older_files(const io::ModelFiles& files, TokenizerConfig& config) {
  if (const auto map = files.find("special_tokens_map.json")) {
    if (config.path.empty()) config.path = *map;
    read_named_tokens(io::KeyReader(*map), config.named);
  }
  // tokenizer.json holds the same tokens, with their flags.
  if (files.find("tokenizer.json")) return;
  if (const auto added = files.find("added_tokens.json")) {
    if (config.path.empty()) config.path = *added;
    for (const io::KeyReader& id : io::KeyReader(*added).members()) {
      config.added.push_back({std::string(id.key()), static_cast<Token>(id.integer(0, INT32_MAX))});
    }
  }
}

}  // namespace

TokenizerConfig read_tokenizer_config(const io::ModelFiles& files) {
  TokenizerConfig config;
  std::string model_type;
  if (const auto model = files.find("config.json")) {
    config.path = *model;
    const io::KeyReader options(*model);
    model_type = options["model_type"].text("");
    config.class_name = options["tokenizer_class"].text("");
  }
  const std::optional<std::filesystem::path> found = files.find("tokenizer_config.json");
  if (found) config.path = *found;
  const io::KeyReader settings = found ? io::KeyReader(*found) : io::KeyReader::parse("{}", {});

  if (!settings["tokenizer_class"].is_null()) config.class_name = settings["tokenizer_class"].text();
  if (config.class_name.empty() && model_type == "mpnet") config.class_name = "MPNetTokenizer";
  config.tokenizer_class = class_for(config.class_name, model_type);
  config.add_bos = settings["add_bos_token"].optional<bool>();
  config.add_eos = settings["add_eos_token"].optional<bool>();
  config.add_prefix_space = settings["add_prefix_space"].optional<bool>();
  // transformers writes 1e30 for none.
  const io::KeyReader length =
      settings[settings["model_max_length"].is_null() ? "max_len" : "model_max_length"];
  if (!length.is_null() && length.real() >= 1 && length.real() < 1e9)
    config.max_length = static_cast<int64_t>(length.real());
  config.cuts_left = settings["truncation_side"].choice("right left", false);
  config.lowercases = settings["do_lower_case"].optional<bool>();
  config.strips_accents = settings["strip_accents"].optional<bool>();
  config.parts_ideographs = settings["tokenize_chinese_chars"].flag(true);
  config.legacy = settings["legacy"].flag(false);
  config.split_special_tokens = settings["split_special_tokens"].flag(false);
  config.reads_special_tokens = settings[special_tokens_key].flag(false);
  if (settings["fix_mistral_regex"].flag(false)) settings["fix_mistral_regex"].refuse("is not supported");

  config.chat_templates = read_chat_templates(files, settings);
  config.named = default_tokens(config.tokenizer_class);
  read_named_tokens(settings, config.named);
  if (const io::KeyReader tokens = settings["added_tokens_decoder"]; !tokens.is_null()) {
    read_added_tokens_decoder(tokens, config);
  } else {
    read_older_files(files, config);
  }
  std::ranges::stable_sort(config.added, {}, &AddedToken::id);
  std::ranges::stable_sort(config.named, {}, place_of);
  return config;
}

}  // namespace grille::text
