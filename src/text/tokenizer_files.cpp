#include "grille/text/tokenizer_files.h"

#include <sentencepiece_trainer.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "offered/core/fail.h"
#include "offered/io/strings.h"
#include "text/byte_alphabet.h"
#include "text/formats/formats.h"

namespace grille {
namespace {

using Json = nlohmann::ordered_json;

Json special_tokens_from(int64_t id, std::initializer_list<const char*> spellings) {
  Json tokens;
  for (const char* spelling : spellings) tokens.push_back(text::special_token_json(id++, spelling));
  return tokens;
}

TokenizerFiles files_of(const Json& steps, Json config) {
  Json whole = {{"version", "1.0"},      {"truncation", nullptr},     {"padding", nullptr},
                {"normalizer", nullptr}, {"post_processor", nullptr}, {"decoder", nullptr}};
  whole.update(steps);
  config["tokenizer_class"] = "PreTrainedTokenizerFast";
  return {{"tokenizer.json", whole.dump() + '\n'}, {"tokenizer_config.json", config.dump(2) + '\n'}};
}

/// Every n-th line of a corpus, with n doubling as often as keeps the sample small.
class LineSample : public sentencepiece::SentenceIterator {
 public:
  explicit LineSample(const TextSource& corpus) {
    corpus([&](std::string_view text) {
      for (std::string_view line : io::split(text, '\n')) {
        while (!line.empty()) {
          const size_t cut = line.size() <= longest ? line.size() : io::valid_length(line.substr(0, longest));
          if (cut == 0) fail("tokenizer: the corpus is not valid UTF-8. Convert it to UTF-8.");
          add(line.substr(0, cut));
          line.remove_prefix(cut);
        }
      }
    });
  }

  bool done() const override { return next_ == lines_.size(); }
  void Next() override { ++next_; }
  const std::string& value() const override { return lines_[next_]; }
  sentencepiece::util::Status status() const override { return {}; }

 private:
  static constexpr size_t longest = 2048;

  void add(std::string_view line) {
    if (seen_++ % stride_ != 0) return;
    bytes_ += lines_.emplace_back(line).size();
    if (bytes_ < (size_t{64} << 20)) return;
    for (size_t index = 2; index < lines_.size(); index += 2) lines_[index / 2] = std::move(lines_[index]);
    lines_.resize((lines_.size() + 1) / 2);
    bytes_ /= 2;
    stride_ *= 2;
  }

  std::vector<std::string> lines_;
  size_t bytes_ = 0;
  size_t seen_ = 0;
  size_t stride_ = 1;
  size_t next_ = 0;
};

}  // namespace

TokenizerFiles bytes_tokenizer() {
  Json vocabulary;
  for (int byte = 0; byte < 256; ++byte) {
    std::string piece;
    io::append_character(piece, text::byte_alphabet.characters[byte]);
    vocabulary[piece] = byte;
  }
  const Json byte_level = {
      {"type", "ByteLevel"}, {"add_prefix_space", false}, {"trim_offsets", false}, {"use_regex", false}};
  const char* end = "<|endoftext|>";
  return files_of({{"added_tokens", special_tokens_from(256, {end})},
                   {"pre_tokenizer", byte_level},
                   {"decoder", byte_level},
                   {"model", {{"type", "BPE"}, {"vocab", vocabulary}, {"merges", Json::array()}}}},
                  {{"eos_token", end}});
}

TokenizerFiles bits_tokenizer() {
  return files_of(Json::parse(R"({"added_tokens": [], "pre_tokenizer": {"type": "WhitespaceSplit"},
      "model": {"type": "WordLevel", "vocab": {"0": 0, "1": 1}, "unk_token": "[UNK]"}})"),
                  Json::object());
}

TokenizerFiles words_tokenizer(const TextSource& corpus, int64_t most_tokens, bool lowercase, bool wraps) {
  const Json special = special_tokens_from(0, {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"});
  if (most_tokens <= std::ssize(special)) fail("tokenizer: {} tokens leave no room for words.", most_tokens);
  nlohmann::json vocabulary;  // an ordered object would take quadratic time to fill
  for (const Json& token : special) vocabulary[token["content"].get<std::string>()] = token["id"].get<int>();
  const auto files = [&] {
    const Json split = {{"type", "Split"},
                        {"pattern", {{"Regex", R"([\p{L}\p{M}\p{N}_]+(?:'\p{L}+)*|\S)"}}},
                        {"behavior", "Removed"},
                        {"invert", true}};
    TokenizerFiles made = files_of(
        {{"added_tokens", special},
         {"normalizer", lowercase ? Json{{"type", "Lowercase"}} : Json()},
         {"pre_tokenizer", split},
         {"post_processor",
          wraps ? Json::parse(R"({"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]})")
                : Json()},
         {"model", {{"type", "WordLevel"}, {"vocab", "@"}, {"unk_token", "[UNK]"}}}},
        {{"pad_token", "[PAD]"},
         {"unk_token", "[UNK]"},
         {"bos_token", "[CLS]"},
         {"eos_token", "[SEP]"},
         {"mask_token", "[MASK]"}});
    made["tokenizer.json"] = io::replaced(made["tokenizer.json"], "\"@\"", vocabulary.dump());
    return made;
  };

  const text::Pipeline steps = text::read_tokenizer_json({"words", files()["tokenizer.json"], {}, {}});
  std::unordered_map<std::string, int64_t> counts;
  corpus([&](std::string_view passage) {
    const std::string normal = steps.normalizer ? steps.normalizer(passage, nullptr) : std::string(passage);
    if (!normal.empty())
      steps.pre_tokenizer({normal}, [&](const text::Word& word) { ++counts[std::string(word.text)]; });
  });
  std::vector<std::pair<int64_t, std::string_view>> ranked;
  ranked.reserve(counts.size());
  for (const auto& [word, count] : counts) ranked.emplace_back(-count, word);
  std::ranges::sort(ranked);
  for (const auto& [count, word] : ranked) {
    if (std::ssize(vocabulary) < most_tokens) vocabulary.emplace(word, vocabulary.size());
  }
  return files();
}

TokenizerFiles sentencepiece_tokenizer(const TextSource& corpus, int64_t most_tokens) {
  constexpr int64_t least = 300;
  if (most_tokens < least)
    fail("tokenizer: SentencePiece needs {} tokens or more, to hold the bytes.", least);
  LineSample sample(corpus);
  if (sample.done()) fail("tokenizer: the corpus has no text to learn from.");
  std::string model;
  const std::unordered_map<std::string, std::string> settings = {{"model_type", "bpe"},
                                                                 {"vocab_size", std::to_string(most_tokens)},
                                                                 {"hard_vocab_limit", "false"},
                                                                 {"byte_fallback", "true"},
                                                                 {"split_digits", "true"},
                                                                 {"normalization_rule_name", "identity"},
                                                                 {"remove_extra_whitespaces", "false"},
                                                                 {"allow_whitespace_only_pieces", "true"},
                                                                 {"minloglevel", "2"}};
  const sentencepiece::util::Status status =
      sentencepiece::SentencePieceTrainer::Train(settings, &sample, &model);
  if (!status.ok())
    fail("tokenizer: SentencePiece cannot learn {} tokens from this corpus: {}", most_tokens,
         status.message());
  return text::files_for_one("tokenizer.model", model,
                             text::read_sentencepiece({"tokenizer.model", model, {}, {}}));
}

}  // namespace grille
