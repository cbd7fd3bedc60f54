#include "text/models/subword_model.h"

#include <algorithm>

#include "offered/core/utf8.h"
#include "offered/io/message.h"

namespace grille::text {
namespace {

constexpr std::pair<std::string_view, std::unique_ptr<SubwordModel> (*)(const io::KeyReader&)>
    model_readers[] = {
        {"BPE", read_bpe},
        {"Unigram", read_unigram},
        {"WordPiece", read_word_piece},
        {"WordLevel", read_word_level},
};

}  // namespace

// The pieces spell the word, but for bytes and unknown characters.
void SubwordModel::place(const Word& word, std::vector<PlacedToken>& placed) const {
  std::vector<Token> tokens;
  encode(word, tokens);
  const auto spelling = [&](size_t index) {
    std::string_view piece = vocabulary_.piece(tokens[index]).value_or("");
    if (index > 0 && piece.starts_with(prefix_)) piece.remove_prefix(prefix_.size());
    return piece;
  };
  const std::string_view text = word.text;
  for (size_t index = 0, begin = 0; index < tokens.size(); ++index) {
    const std::string_view piece = spelling(index);
    size_t end = begin + piece.size();
    if (index + 1 == tokens.size()) {
      end = text.size();
    } else if (tokens[index] == unknown_ || !text.substr(begin).starts_with(piece)) {
      if (!text.substr(begin).starts_with(piece)) next_character(text, end = begin);
      std::string_view next = spelling(index + 1);
      if (next.ends_with(suffix_)) next.remove_suffix(suffix_.size());
      if (piece == byte_piece(text[begin]))
        end = begin + 1;
      else if (tokens[index + 1] != tokens[index] && text.find(next, end) != text.npos)
        end = text.find(next, end);
    }
    end = std::clamp(end, begin + 1, text.size());
    placed.push_back({tokens[index], {word.origins[begin].begin, word.origins[end - 1].end}, index > 0});
    begin = std::min(end, text.size() - 1);
  }
}

std::unique_ptr<SubwordModel> read_subword_model(const io::KeyReader& description) {
  const io::KeyReader type = description["type"];
  if (!type.is_null()) return type.choose(model_readers)(description);
  // Early files, GPT-2's among them, leave the type to be told from the members.
  if (!description["unk_id"].is_null()) return read_unigram(description);
  if (!description["max_input_chars_per_word"].is_null()) return read_word_piece(description);
  if (description["merges"].is_null()) description.refuse("has no type, and its members do not tell one");
  return read_bpe(description);
}

Vocabulary read_vocabulary(const io::KeyReader& pieces) {
  const std::vector<io::KeyReader> members = pieces.members();
  if (members.empty()) pieces.refuse("is empty");
  Vocabulary vocabulary(members.size());
  for (const io::KeyReader& member : members) {
    const Token token = member.integer(0, members.size() + max_unused_ids);
    if (vocabulary.add(member.key(), token)) continue;
    if (vocabulary.find(member.key())) member.refuse("is listed twice");
    member.refuse(fmt::format("has the same id as {}", io::quote(*vocabulary.piece(token))));
  }
  return vocabulary;
}

}  // namespace grille::text
