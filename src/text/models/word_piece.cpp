#include <algorithm>

#include "offered/core/utf8.h"
#include "text/models/subword_model.h"

namespace grille::text {
namespace {

/// Takes the longest piece that fits, again and again. A word that cannot be spelled so is unknown as a
/// whole.
class WordPiece final : public SubwordModel {
 public:
  explicit WordPiece(const io::KeyReader& description) : SubwordModel(read_vocabulary(description["vocab"])) {
    const std::optional<Token> unknown = vocabulary_.find(description["unk_token"].text());
    if (!unknown) description["unk_token"].refuse("is not in the vocabulary");
    unknown_ = *unknown;
    prefix_ = description["continuing_subword_prefix"].text();
    most_characters_ = description["max_input_chars_per_word"].integer(0, 10000);
    description.allow_only({"vocab", "unk_token", "continuing_subword_prefix", "max_input_chars_per_word"});
  }

  void encode(const Word& word, std::vector<Token>& tokens) const override {
    const size_t before = tokens.size();
    if (std::ssize(word.text) - std::ranges::count_if(word.text, is_continuation) <= most_characters_ &&
        spell(word.text, tokens))
      return;
    tokens.resize(before);
    tokens.push_back(unknown_);
  }

 private:
  bool spell(std::string_view word, std::vector<Token>& tokens) const {
    for (size_t begin = 0; begin < word.size();) {
      const std::string rest = (begin > 0 ? prefix_ : "") + std::string(word.substr(begin));
      const size_t start = rest.size() - (word.size() - begin);
      size_t end = rest.size();
      std::optional<Token> token;
      while (end > start && !(token = vocabulary_.find(std::string_view(rest).substr(0, end))))
        previous_character(rest, end);
      if (!token) return false;
      tokens.push_back(*token);
      begin += end - start;
    }
    return true;
  }

  int64_t most_characters_;
};

}  // namespace

std::unique_ptr<SubwordModel> read_word_piece(const io::KeyReader& description) {
  return std::make_unique<WordPiece>(description);
}

}  // namespace grille::text
