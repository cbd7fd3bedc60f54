#include <sentencepiece_processor.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "offered/io/strings.h"
#include "text/formats/formats.h"
#include "text/formats/sentencepiece_outline.h"

namespace grille::text {

nlohmann::ordered_json special_token_json(int64_t id, std::string_view content) {
  return {{"id", id},        {"content", content},  {"single_word", false}, {"lstrip", false},
          {"rstrip", false}, {"normalized", false}, {"special", true}};
}

// SentencePiece joins the neighbours that make the piece with the highest score, so each way to split a piece
// in two is a merge, ranked by that score.
std::optional<std::string> sentencepiece_to_json(std::string_view model, const std::filesystem::path& path) {
  using nlohmann::json;
  const SentencePieceOutline outline = read_sentencepiece_outline(model, path);
  sentencepiece::SentencePieceProcessor pieces;
  if (!outline.is_bpe || outline.has_normalization_table || !outline.add_dummy_prefix ||
      outline.remove_extra_whitespaces || outline.has_user_pieces ||
      !pieces.LoadFromSerializedProto(model).ok() || pieces.bos_id() < 0 ||
      !pieces.IsByte(pieces.PieceToId("<0x0A>"))) {
    return std::nullopt;
  }
  json vocabulary;
  json added;
  std::vector<std::tuple<float, int, size_t>> splits;
  const auto is_ordinary = [&](int id) {
    return !pieces.IsControl(id) && !pieces.IsUnknown(id) && !pieces.IsByte(id);
  };
  for (int id = 0; id < pieces.GetPieceSize(); ++id) {
    const std::string& piece = pieces.IdToPiece(id);
    vocabulary[piece] = id;
    if (pieces.IsControl(id) || pieces.IsUnknown(id)) added.emplace_back(special_token_json(id, piece));
    for (size_t cut = 1; is_ordinary(id) && cut < piece.size(); ++cut) {
      if (is_ordinary(pieces.PieceToId(piece.substr(0, cut))) &&
          is_ordinary(pieces.PieceToId(piece.substr(cut))))
        splits.emplace_back(-pieces.GetScore(id), id, cut);
    }
  }
  std::ranges::sort(splits);
  json merges = json::array();
  for (const auto& [score, id, cut] : splits)
    merges.push_back(json::array({pieces.IdToPiece(id).substr(0, cut), pieces.IdToPiece(id).substr(cut)}));

  json whole = json::parse(
      io::replaced(R"({"version": "1.0", "truncation": null, "padding": null, "pre_tokenizer": null,
      "normalizer": {"type": "Sequence", "normalizers": [
          {"type": "Prepend", "prepend": "▁"}, {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]},
      "post_processor": {"type": "TemplateProcessing",
          "single": [{"SpecialToken": {"id": BOS, "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}],
          "pair": [{"SpecialToken": {"id": BOS, "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}},
                   {"SpecialToken": {"id": BOS, "type_id": 1}}, {"Sequence": {"id": "B", "type_id": 1}}]},
      "decoder": {"type": "Sequence", "decoders": [{"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
          {"type": "ByteFallback"}, {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]}})",
                   "BOS", json(pieces.IdToPiece(pieces.bos_id())).dump()));
  const std::string& start = pieces.IdToPiece(pieces.bos_id());
  whole["post_processor"]["special_tokens"][start] = {
      {"id", start}, {"ids", {pieces.bos_id()}}, {"tokens", json::array({start})}};
  whole["added_tokens"] = added;
  whole["model"] = {{"type", "BPE"},    {"vocab", vocabulary},
                    {"merges", merges}, {"byte_fallback", true},
                    {"fuse_unk", true}, {"unk_token", pieces.IdToPiece(pieces.unk_id())}};
  return whole.dump() + '\n';
}

}  // namespace grille::text
