#include <algorithm>

#include "text/formats/formats.h"

namespace grille::text {
namespace {

/// `texts` is how many it must hold.
std::vector<PairPart> read_template(const io::KeyReader& description, const char* key, int texts,
                                    int64_t vocab_size) {
  std::vector<PairPart> parts;
  for (const io::KeyReader& part : description[key].items()) {
    const bool is_text = !part["Sequence"].is_null();
    const io::KeyReader own = part[is_text ? "Sequence" : "SpecialToken"];
    const io::KeyReader name = own["id"];
    const int64_t segment = own["type_id"].count(0, 0);
    if (is_text) {
      if (name.text() != "A" && (name.text() != "B" || texts == 1)) name.refuse_value();
      parts.push_back({name.text() == "A" ? PairPart::first : PairPart::second, segment});
      continue;
    }
    if (name.text().empty()) name.refuse("is empty");
    for (const io::KeyReader& id : description["special_tokens"][name.text()]["ids"].items())
      parts.push_back({static_cast<Token>(id.integer(0, vocab_size - 1)), segment});
  }
  if (texts == 1 && std::ranges::count(parts, PairPart::first, &PairPart::token) != 1)
    description[key].refuse("must hold the text exactly once");
  return parts;
}

void read_templates(const io::KeyReader& description, Pipeline& pipeline) {
  description.allow_only({"single", "pair", "special_tokens"});
  std::vector<Token>* side = &pipeline.special.prefix;
  for (const PairPart part : read_template(description, "single", 1, pipeline.vocab_size))
    part.token == PairPart::first ? void(side = &pipeline.special.suffix) : side->push_back(part.token);
  if (description["pair"].is_given())
    pipeline.pair = read_template(description, "pair", 2, pipeline.vocab_size);
}

void read_trimming(const io::KeyReader& description, Pipeline& pipeline) {
  pipeline.trims_offsets = description["trim_offsets"].flag(true);
  pipeline.keeps_first_space = description["add_prefix_space"].flag(true);
}

}  // namespace

void read_post_processor(const io::KeyReader& description, Pipeline& pipeline) {
  if (description.is_null()) return;
  SpecialTokens& special = pipeline.special;
  const io::KeyReader type = description["type"];
  const std::string_view name = type.text();
  if (name == "ByteLevel") {
    description.allow_only({"add_prefix_space", "trim_offsets", "use_regex"});
    read_trimming(description, pipeline);
  } else if (name == "Sequence") {
    description.allow_only({"processors"});
    for (const io::KeyReader& step : description["processors"].items()) read_post_processor(step, pipeline);
  } else if (!special.prefix.empty() || !special.suffix.empty()) {
    description.refuse("is not supported after another step that adds tokens");
  } else if (name == "TemplateProcessing") {
    read_templates(description, pipeline);
  } else if (name == "BertProcessing" || name == "RobertaProcessing") {
    description.allow_only({"cls", "sep", "add_prefix_space", "trim_offsets"});
    const auto id = [&](const char* key) {
      return static_cast<Token>(description[key].pair().second.integer(0, pipeline.vocab_size - 1));
    };
    const Token cls = special.prefix.emplace_back(id("cls"));
    const Token sep = special.suffix.emplace_back(id("sep"));
    pipeline.pair = {{cls}, {PairPart::first}, {sep}, {PairPart::second, 1}, {sep, 1}};
    if (name == "BertProcessing") return;
    pipeline.pair = {{cls}, {PairPart::first}, {sep}, {sep}, {PairPart::second}, {sep}};
    read_trimming(description, pipeline);
  } else {
    type.refuse_value();
  }
}

}  // namespace grille::text
