#include <algorithm>
#include <nlohmann/json.hpp>

#include "offered/io/message.h"
#include "offered/io/strings.h"
#include "text/formats/formats.h"

namespace grille::text {

std::string vocab_txt_to_json(const TokenizerFile& file) {
  using nlohmann::json;
  const TokenizerConfig& config = file.config;
  if (config.tokenizer_class != TokenizerClass::generic && config.tokenizer_class != TokenizerClass::encoder)
    io::fail_in(file.path,
                "alone it is read only for BERT's, DistilBERT's and MPNet's tokenizers, not for {}. "
                "transformers' save_pretrained writes a tokenizer.json.",
                io::quote(config.class_name));
  if (io::valid_length(file.contents) < file.contents.size()) io::fail_in(file.path, "it is not valid UTF-8");
  std::string_view contents = file.contents;
  if (contents.starts_with("\uFEFF")) contents.remove_prefix(3);
  if (contents.ends_with('\n')) contents.remove_suffix(1);
  json pieces = json::object();
  int64_t id = 0;
  bool has_capitals = false;
  for (std::string_view piece : io::split(contents, '\n')) {
    if (piece.ends_with('\r')) piece.remove_suffix(1);
    pieces[std::string(piece)] = id++;
    has_capitals = has_capitals || (!piece.empty() && piece[0] >= 'A' && piece[0] <= 'Z');
  }
  if (has_capitals && !config.lowercases)
    file.observer.warn(
        io::about(file.path,
                  "it has capitals, but texts are put in lower case, as in transformers. To keep them, set "
                  "do_lower_case to false in a tokenizer_config.json beside it."));

  const bool is_mpnet = config.class_name.starts_with("MPNet");
  json added = json::array();
  const auto special = [&](std::string_view role, const char* usual, bool is_needed) {
    const auto named = std::ranges::find(config.named, role, &NamedToken::role);
    const std::string piece = named == config.named.end() ? usual : named->token.content;
    if (!pieces.contains(piece)) {
      if (is_needed) io::fail_in(file.path, "no line is {}, its {}", io::quote(piece), role);
      return json();
    }
    added.push_back(json(special_token_json(pieces[piece], piece)));
    return json::array({piece, pieces[piece]});
  };
  const json unknown = special("unk_token", "[UNK]", true);
  const json ends = {{"type", "RobertaProcessing"},
                     {"cls", special("cls_token", is_mpnet ? "<s>" : "[CLS]", true)},
                     {"sep", special("sep_token", is_mpnet ? "</s>" : "[SEP]", true)},
                     {"trim_offsets", true},
                     {"add_prefix_space", false}};
  special("pad_token", is_mpnet ? "<pad>" : "[PAD]", false);
  special("mask_token", is_mpnet ? "<mask>" : "[MASK]", false);
  return json{
      {"version", "1.0"},
      {"added_tokens", added},
      {"normalizer",
       {{"type", "BertNormalizer"},
        {"clean_text", true},
        {"handle_chinese_chars", config.parts_ideographs},
        {"strip_accents", config.strips_accents ? json(*config.strips_accents) : json()},
        {"lowercase", config.lowercases.value_or(true)}}},
      {"pre_tokenizer", {{"type", "BertPreTokenizer"}}},
      {"post_processor",
       is_mpnet ? ends : json{{"type", "BertProcessing"}, {"cls", ends["cls"]}, {"sep", ends["sep"]}}},
      {"decoder", {{"type", "WordPiece"}, {"prefix", "##"}, {"cleanup", true}}},
      {"model",
       {{"type", "WordPiece"},
        {"unk_token", unknown[0]},
        {"continuing_subword_prefix", "##"},
        {"max_input_chars_per_word", 100},
        {"vocab", std::move(pieces)}}}}
      .dump();
}

}  // namespace grille::text
