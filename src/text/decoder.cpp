#include "text/decoder.h"

#include <charconv>

#include "offered/core/utf8.h"
#include "offered/io/strings.h"
#include "text/byte_alphabet.h"
#include "text/patterns/pattern.h"
#include "text/pre_tokenizers/pre_tokenizer.h"
#include "text/vocabulary.h"

namespace grille::text {
namespace {

void join_with_spaces(std::string& piece, DecodeState& state) {
  if (state.has_tokens) piece.insert(piece.begin(), ' ');
}

void decode_byte_alphabet(std::string& piece, DecodeState&) {
  std::string bytes;
  for (size_t position = 0; position < piece.size();) {
    const char32_t character = next_character(piece, position);
    // An added token need not be written in the alphabet, and then stands for itself.
    if (character >= ByteAlphabet::character_limit || byte_alphabet.bytes[character] < 0) return;
    bytes += static_cast<char>(byte_alphabet.bytes[character]);
  }
  piece = std::move(bytes);
}

void decode_byte_piece(std::string& piece, DecodeState&) {
  if (piece.size() != 6 || !piece.starts_with("<0x") || !piece.ends_with('>')) return;
  uint8_t byte = 0;
  if (std::from_chars(&piece[3], &piece[5], byte, 16).ptr == &piece[5])
    piece.assign(1, static_cast<char>(byte));
}

DecodeStep replace(std::string_view from, std::string_view to) {
  return [from = std::string(from), to = std::string(to)](std::string& piece, DecodeState&) {
    piece = io::replaced(piece, from, to);
  };
}

DecodeStep strip_text_start(std::string_view character, int64_t count) {
  return [character = std::string(character), count](std::string& piece, DecodeState& state) {
    for (; !state.has_text && state.stripped < count && piece.starts_with(character); ++state.stripped) {
      piece.erase(0, character.size());
    }
  };
}

DecodeStep metaspace(const Metaspace& settings) {
  return [settings](std::string& piece, DecodeState& state) {
    // The reference drops every mark of the first piece, and not only the one that was prepended.
    const bool drop = !state.has_tokens && settings.prepend != PrependScheme::never;
    piece = io::replaced(piece, settings.mark, drop ? "" : " ");
  };
}

DecodeStep word_piece(std::string_view prefix, bool cleans_up) {
  return [prefix = std::string(prefix), cleans_up](std::string& piece, DecodeState& state) {
    if (state.has_tokens) piece = piece.starts_with(prefix) ? piece.substr(prefix.size()) : " " + piece;
    for (const std::string_view tight : {" .", " ?", " !", " ,", " n't", " 'm", " 's", " 've", " 're"}) {
      if (cleans_up) piece = io::replaced(piece, tight, tight.substr(1));
    }
  };
}

/// How much the steps so far have joined. A step that would see text of several tokens is refused, but for
/// a Strip of the start.
enum class Stage { pieces, bytes_joined, all_joined, stripped };

void read_step(const io::KeyReader& description, Stage& stage, Decoder& decoder) {
  const io::KeyReader type = description["type"];
  const auto advance = [&](Stage latest, Stage next) {
    if (stage > latest) type.refuse("is not supported at this place in the sequence");
    stage = next;
  };
  const std::string_view name = type.text();
  if (name == "Sequence") {
    description.allow_only({"decoders"});
    for (const io::KeyReader& step : description["decoders"].items()) read_step(step, stage, decoder);
  } else if (name == "ByteLevel") {
    description.allow_only({"add_prefix_space", "trim_offsets", "use_regex"});  // they act only on encoding
    advance(Stage::pieces, Stage::all_joined);
    decoder.emplace_back(decode_byte_alphabet);
  } else if (name == "ByteFallback") {
    description.allow_only({});
    advance(Stage::pieces, Stage::bytes_joined);
    decoder.emplace_back(decode_byte_piece);
  } else if (name == "Fuse") {
    description.allow_only({});
    stage = std::max(stage, Stage::all_joined);
  } else if (name == "Metaspace") {
    advance(Stage::pieces, Stage::pieces);
    decoder.push_back(metaspace(read_metaspace_settings(description)));
  } else if (name == "WordPiece") {
    description.allow_only({"prefix", "cleanup"});
    advance(Stage::pieces, Stage::pieces);
    decoder.push_back(word_piece(description["prefix"].text(), description["cleanup"].flag()));
  } else if (name == "BPEDecoder") {
    description.allow_only({"suffix"});
    advance(Stage::pieces, Stage::pieces);
    decoder.emplace_back(
        [suffix = std::string(description["suffix"].text())](std::string& piece, DecodeState& state) {
          const bool ends_word = piece.ends_with(suffix);
          if (ends_word) piece.resize(piece.size() - suffix.size());
          if (std::exchange(state.owes_space, ends_word)) piece.insert(0, " ");
        });
  } else if (name == "Replace") {
    description.allow_only({"pattern", "content"});
    description["pattern"].allow_only({"String"});
    advance(Stage::pieces, Stage::pieces);
    const io::KeyReader from = description["pattern"]["String"];
    if (from.text().empty()) from.refuse("is empty");
    decoder.push_back(replace(from.text(), description["content"].text()));
  } else if (name == "Strip") {
    description.allow_only({"content", "start", "stop"});
    if (stage < Stage::all_joined) type.refuse("is 'Strip', which is supported only after Fuse");
    advance(Stage::all_joined, Stage::stripped);
    if (description["stop"].real() != 0) description["stop"].refuse("is supported only as 0");
    decoder.push_back(
        strip_text_start(read_character(description["content"]), description["start"].integer(0, 1024)));
  } else {
    type.refuse_value();
  }
}

}  // namespace

Decoder read_decoder(const io::KeyReader& description) {
  if (description.is_null()) return {join_with_spaces};
  Decoder decoder;
  Stage stage = Stage::pieces;
  read_step(description, stage, decoder);
  return decoder;
}

Decoder llama_decoder(bool strip_space) {
  return {replace(space_mark, " "), decode_byte_piece, strip_text_start(" ", strip_space ? 1 : 0)};
}

}  // namespace grille::text
