#include <sentencepiece_processor.h>

#include <mutex>

#include "offered/core/utf8.h"
#include "offered/io/message.h"
#include "offered/text/unicode.h"
#include "text/formats/added_vocabulary.h"
#include "text/formats/formats.h"
#include "text/formats/sentencepiece_outline.h"

namespace grille::text {
namespace {

using Processor = sentencepiece::SentencePieceProcessor;

/// normalizer_spec { add_dummy_prefix: false }. Appended to a protocol buffer, it overrides that field.
constexpr std::string_view no_dummy_prefix("\x1A\x02\x18\x00", 4);

/// The library merges all of its input through one heap, which on a long text outgrows the cache.
constexpr size_t chunk_bytes = 256;

/// The first space from `start` on that lies between two letters, or the text's end.
size_t next_cut(std::string_view text, size_t start) {
  const auto is_letter = [](char32_t character) { return class_of(character) == CharacterClass::letter; };
  for (size_t cut = text.find(' ', start); cut < text.size() - 1; cut = text.find(' ', cut + 1)) {
    if (is_letter(character_before(text, cut)) && is_letter(character_at(text, cut + 1))) return cut;
  }
  return text.size();
}

/// Whether a text gives the same ids when cut at such a space, with the dummy prefix standing in for it.
bool can_cut(const SentencePieceOutline& outline, const Vocabulary& vocabulary) {
  for (Token token = 0; token < vocabulary.id_limit(); ++token) {
    std::string_view piece = *vocabulary.piece(token);
    while (piece.starts_with(space_mark)) piece.remove_prefix(space_mark.size());
    if (piece.find(space_mark) != piece.npos || piece.find(' ') != piece.npos) return false;
  }
  return outline.is_bpe && outline.add_dummy_prefix && !outline.has_normalization_table &&
         vocabulary.find(space_mark);
}

class SentencePieceModel final : public SubwordModel {
 public:
  SentencePieceModel(const TokenizerFile& file, const SentencePieceOutline& outline)
      : path_(file.path), proto_(file.contents), prefix_only_first_(!file.config.legacy) {
    if (!outline.add_dummy_prefix) proto_ += no_dummy_prefix;
    load(processor_, proto_);
    vocabulary_ = Vocabulary(processor_.GetPieceSize());
    for (Token token = 0; token < processor_.GetPieceSize(); ++token) {
      if (!vocabulary_.add(processor_.IdToPiece(token), token)) {
        io::fail_in(path_, "the piece {} is listed twice", io::quote(processor_.IdToPiece(token)));
      }
    }
    can_cut_ = can_cut(outline, vocabulary_);
  }

  void encode(const Word& word, std::vector<Token>& tokens) const override {
    const bool unprefixed = prefix_only_first_ && !word.starts_input;
    if (unprefixed) std::call_once(once_, [&] { load(unprefixed_, proto_ + std::string(no_dummy_prefix)); });
    std::vector<int> ids;
    for (size_t begin = 0, end = 0; begin < word.text.size(); begin = end + 1) {
      end = can_cut_ ? next_cut(word.text, begin + chunk_bytes) : word.text.size();
      const Processor& processor = unprefixed && begin == 0 ? unprefixed_ : processor_;
      const sentencepiece::util::Status status = processor.Encode(word.text.substr(begin, end - begin), &ids);
      if (!status.ok()) io::fail_in(path_, "SentencePiece cannot encode the text: {}", status.message());
      tokens.insert(tokens.end(), ids.begin(), ids.end());
    }
  }

  const Processor& processor() const { return processor_; }

 private:
  void load(Processor& processor, std::string_view proto) const {
    const sentencepiece::util::Status status = processor.LoadFromSerializedProto(proto);
    if (!status.ok()) io::fail_in(path_, "the SentencePiece model is damaged: {}", status.message());
  }

  std::filesystem::path path_;
  std::string proto_;
  bool prefix_only_first_;  // text that follows an added token gets no dummy prefix
  bool can_cut_ = false;
  Processor processor_;
  mutable std::once_flag once_;
  mutable Processor unprefixed_;  // loaded when first needed, which is seldom
};

Decoder decoder_for(const SentencePieceOutline& outline) {
  Decoder decoder = llama_decoder(false);
  const bool trims = outline.remove_extra_whitespaces;
  if (!outline.add_dummy_prefix && !trims) return decoder;
  decoder.insert(decoder.begin(), [trims](std::string& piece, DecodeState& state) {
    const bool at_start = trims ? !state.has_text : !state.has_tokens;
    if (at_start && piece.starts_with(space_mark)) piece.erase(0, space_mark.size());
  });
  return decoder;
}

std::optional<Token> if_defined(int id) {
  return id >= 0 ? std::optional(id) : std::nullopt;
}

/// To SentencePiece itself, "<s>" in a text is three characters. transformers, which reads the folder's
/// configuration, takes it for the token.
void add_configured_tokens(const TokenizerFile& file, const Processor& processor, Pipeline& pipeline) {
  AddedVocabulary added(pipeline.model->vocabulary(), file.observer);
  if (!file.config.path.empty()) {
    for (const int id : {processor.unk_id(), processor.bos_id(), processor.eos_id()}) {
      if (id >= 0) added.add({.content = processor.IdToPiece(id), .special = true}, file.path);
    }
    added.add(file.config, pipeline.special);
  }
  added.install(pipeline);
}

}  // namespace

Pipeline read_sentencepiece(const TokenizerFile& file) {
  const TokenizerConfig& config = file.config;
  if (config.tokenizer_class != TokenizerClass::llama && config.tokenizer_class != TokenizerClass::generic) {
    io::fail_in(config.path, "the tokenizer_class {} is supported only with a tokenizer.json",
                io::quote(config.class_name));
  }
  SentencePieceOutline outline = read_sentencepiece_outline(file.contents, file.path);
  if (!config.add_prefix_space.value_or(true)) outline.add_dummy_prefix = false;
  auto model = std::make_unique<SentencePieceModel>(file, outline);
  const Processor& processor = model->processor();

  Pipeline pipeline{.model = std::move(model), .decoder = decoder_for(outline)};
  SpecialTokens& special = pipeline.special;
  special = {if_defined(processor.bos_id()), if_defined(processor.eos_id()), if_defined(processor.pad_id())};
  for (Token token = 0; token < processor.GetPieceSize(); ++token) {
    if (processor.IsControl(token)) pipeline.special_ids.insert(token);
    if (processor.IsUnknown(token)) pipeline.added_pieces[token] = outline.unknown_surface;
  }
  add_configured_tokens(file, processor, pipeline);
  if (special.bos && config.add_bos.value_or(true)) special.prefix = {*special.bos};
  if (special.eos && config.add_eos.value_or(false)) special.suffix = {*special.eos};
  return pipeline;
}

}  // namespace grille::text
