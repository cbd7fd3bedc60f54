#include "offered/io/message.h"
#include "text/models/subword_model.h"

namespace grille::text {
namespace {

class WordLevel final : public SubwordModel {
 public:
  explicit WordLevel(const io::KeyReader& description) : SubwordModel(read_vocabulary(description["vocab"])) {
    description.allow_only({"vocab", "unk_token"});
    unknown_ = vocabulary_.find(description["unk_token"].text()).value_or(-1);
  }

  void encode(const Word& word, std::vector<Token>& tokens) const override {
    const std::optional<Token> token = vocabulary_.find(word.text);
    if (!token && unknown_ < 0)
      fail("tokenizer: it has no word {}, and no token for unknown ones.", io::quote(word.text));
    tokens.push_back(token.value_or(unknown_));
  }
};

}  // namespace

std::unique_ptr<SubwordModel> read_word_level(const io::KeyReader& description) {
  return std::make_unique<WordLevel>(description);
}

}  // namespace grille::text
