#include "text/samples.h"

#include "support/files.h"

namespace grille::testing {

std::string sample_json() {
  return R"({"version": "1.0", "truncation": null,
"added_tokens": [
  {"id": 1, "content": "<s>", "special": true, "normalized": false},
  {"id": 2, "content": "</s>", "special": true, "normalized": true},
  {"id": 12, "content": "[x]", "special": false, "normalized": false, "lstrip": true}],
"normalizer": {"type": "Sequence", "normalizers": [
  {"type": "NFC"},
  {"type": "Prepend", "prepend": "▁"},
  {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]},
"pre_tokenizer": null,
"post_processor": {"type": "TemplateProcessing",
  "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}],
  "special_tokens": {"<s>": {"ids": [1]}}},
"decoder": {"type": "Sequence", "decoders": [
  {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
  {"type": "ByteFallback"}, {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]},
"model": {"type": "BPE", "dropout": null, "unk_token": "<unk>", "fuse_unk": true, "byte_fallback": true,
  "vocab": {"<unk>": 0, "<s>": 1, "</s>": 2, "<0xC3>": 3, "<0xA9>": 4, "▁": 5, "a": 6, "b": 7,
            "▁a": 8, "ab": 9, "aa": 10, "aaaa": 11},
  "merges": ["a b", ["a", "a"], "▁ a", "aa aa"]}})";
}

std::string edited(std::string text, std::string_view from, std::string_view to) {
  const size_t place = text.find(from);
  EXPECT_EQ(place, text.rfind(from)) << from;
  return text.replace(place, from.size(), to);
}

std::string sample_with_pre_tokenizer(std::string_view pre_tokenizer) {
  return edited(sample_json(), R"("pre_tokenizer": null)",
                R"("pre_tokenizer": )" + std::string(pre_tokenizer));
}

std::string sample_with_regex(std::string_view expression) {
  std::string split = R"({"type": "Split", "behavior": "Isolated", "pattern": {"Regex": ")";
  for (const char character : expression) split.append(character == '\\' ? 2 : 1, character);
  return sample_with_pre_tokenizer(split + R"("}})");
}

Tokenizer load_from(std::string_view contents, std::string_view name) {
  const ScratchFolder folder;
  return Tokenizer::load(folder.write(name, contents));
}

}  // namespace grille::testing
