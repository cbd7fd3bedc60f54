#include "text/models/subword_model.h"

namespace grille::text {
namespace {

class WordLevel final : public SubwordModel {
 public:
  explicit WordLevel(JsonValue description) : vocabulary_(read_vocabulary(description["vocab"])) {
    description.allow_only({"vocab", "unk_token"});
    unknown_ = read_unknown(description["unk_token"], vocabulary_);
  }

  void encode(const Word& word, std::vector<Token>& tokens) const override {
    tokens.push_back(vocabulary_.find(word.text).value_or(unknown_));
  }
  const Vocabulary& vocabulary() const override { return vocabulary_; }

 private:
  Vocabulary vocabulary_;
  Token unknown_ = 0;
};

}  // namespace

std::unique_ptr<SubwordModel> read_word_level(JsonValue description) {
  return std::make_unique<WordLevel>(description);
}

}  // namespace grille::text
