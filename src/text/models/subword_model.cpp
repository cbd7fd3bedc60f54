#include "text/models/subword_model.h"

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
