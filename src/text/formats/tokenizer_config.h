#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "grille/io/model_files.h"
#include "text/added_token.h"

namespace grille::text {

/// The classes of transformers that have defaults of their own.
enum class TokenizerClass { generic, gemma, gpt2, llama, qwen2, encoder, other };

/// A token that the configuration names by its spelling.
struct NamedToken {
  std::string role;  // "bos_token", "eos_token", ...
  AddedToken token;
  bool is_default = false;  // it then holds only if the tokenizer has that spelling
};

/// What tokenizer_config.json and the files beside it say, as transformers' AutoTokenizer reads them.
struct TokenizerConfig {
  std::filesystem::path path;  // for messages; empty when there is no configuration
  std::string class_name;
  TokenizerClass tokenizer_class = TokenizerClass::generic;
  std::optional<bool> add_bos;
  std::optional<bool> add_eos;
  std::optional<bool> add_prefix_space;
  bool legacy = false;  // a prefix space follows each added token too
  bool split_special_tokens = false;
  bool reads_special_tokens = false;
  std::vector<AddedToken> added;  // in order of id
  std::vector<NamedToken> named;
  std::optional<int64_t> max_length;
  bool cuts_left = false;
  std::map<std::string, std::string> chat_templates;  // by name
  // For a vocab.txt.
  std::optional<bool> lowercases;
  std::optional<bool> strips_accents;
  bool parts_ideographs = true;
  bool names_only = false;  // the named tokens give bos, eos, pad and mask, and change no text's ids
};

TokenizerConfig read_tokenizer_config(const io::ModelFiles& files);

}  // namespace grille::text
