#pragma once

#include <filesystem>
#include <string_view>

#include "grille/text/tokenizer_files.h"
#include "text/formats/tokenizer_config.h"
#include "text/pipeline.h"

namespace grille::text {

struct TokenizerFile {
  std::filesystem::path path;
  std::string_view contents;
  const TokenizerConfig& config;
  const Observer& observer;
};

/// `source` is a hub name, a folder or a file.
Pipeline load_pipeline(const std::string& source, const Observer& observer);

TokenizerConfig config_beside(const std::filesystem::path& file);
inline bool is_vocab_txt(const std::filesystem::path& path) {
  return path.filename().string().ends_with("vocab.txt");
}

/// The extension that a file in this format has in a model's folder.
std::string_view extension_for(const std::filesystem::path& path, std::string_view contents);

Pipeline read_tokenizer_json(const TokenizerFile& file);
Pipeline read_sentencepiece(const TokenizerFile& file);
Pipeline read_llama2c_tokenizer(const TokenizerFile& file);

/// BERT's list of pieces as the tokenizer.json that transformers makes of it.
std::string vocab_txt_to_json(const TokenizerFile& file);

/// One of the "added_tokens" of a tokenizer.json.
nlohmann::ordered_json special_token_json(int64_t id, std::string_view content);

/// A SentencePiece model like Llama's as a tokenizer.json; nothing for any other kind.
std::optional<std::string> sentencepiece_to_json(std::string_view model, const std::filesystem::path& path);

/// What a model's folder holds for a tokenizer that came as one file.
TokenizerFiles files_for_one(const std::filesystem::path& path, const std::string& contents,
                             const Pipeline& pipeline);

/// Reads the "post_processor" of tokenizer.json, which may be null, into the prefix, the suffix and the pair.
void read_post_processor(const io::KeyReader& description, Pipeline& pipeline);

}  // namespace grille::text
