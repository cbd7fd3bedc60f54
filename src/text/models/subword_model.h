#pragma once

#include <memory>
#include <vector>

#include "offered/io/key_reader.h"
#include "text/vocabulary.h"
#include "text/word.h"

namespace grille::text {

/// Spells a word in the pieces of a vocabulary.
class SubwordModel {
 public:
  explicit SubwordModel(Vocabulary vocabulary = Vocabulary(0)) : vocabulary_(std::move(vocabulary)) {}
  virtual ~SubwordModel() = default;

  /// Appends to `tokens`. Any number of threads may call it at once.
  virtual void encode(const Word& word, std::vector<Token>& tokens) const = 0;
  /// The same for a word that has its origins.
  void place(const Word& word, std::vector<PlacedToken>& placed) const;
  const Vocabulary& vocabulary() const { return vocabulary_; }
  bool marks_subwords() const { return !prefix_.empty(); }

 protected:
  Vocabulary vocabulary_;
  Token unknown_ = -1;  // if it has one
  std::string prefix_;  // of a piece that does not start its word
  std::string suffix_;  // of one that ends it
};

/// Reads the "model" of tokenizer.json.
std::unique_ptr<SubwordModel> read_subword_model(const io::KeyReader& description);

/// Reads an object that maps pieces to ids.
Vocabulary read_vocabulary(const io::KeyReader& pieces);

std::unique_ptr<SubwordModel> read_unigram(const io::KeyReader& description);
std::unique_ptr<SubwordModel> read_word_piece(const io::KeyReader& description);
std::unique_ptr<SubwordModel> read_bpe(const io::KeyReader& description);

std::unique_ptr<SubwordModel> read_word_level(const io::KeyReader& description);

}  // namespace grille::text
