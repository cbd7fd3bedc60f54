#include "text/formats/added_vocabulary.h"

#include "offered/io/message.h"

namespace grille::text {
namespace {

/// Matching walks a spelling from each byte of the text, so its length bounds the work for a byte.
constexpr size_t max_content_bytes = 1024;

}  // namespace

AddedVocabulary::AddedVocabulary(const Vocabulary& vocabulary, const Observer& observer)
    : vocabulary_(vocabulary), observer_(observer), next_id_(vocabulary.count()) {}

void AddedVocabulary::add(AddedToken token, const std::filesystem::path& path) {
  if (token.content.empty()) return;
  const auto describe = [&] { return "the added token " + io::quote(token.content); };
  if (token.content.size() > max_content_bytes) {
    io::fail_in(path, "{} is longer than {} bytes", describe(), max_content_bytes);
  }
  if (token.id > vocabulary_.id_limit() + max_unused_ids) {
    io::fail_in(path, "{} has the id {}, which is out of range", describe(), token.id);
  }
  std::optional<Token> id = find(token.content);
  if (!id) {
    id = next_id_;
    if (const auto holder = vocabulary_.piece(*id)) {
      io::fail_in(path, "{} would take the id of {}, as the vocabulary has gaps", describe(),
                  io::quote(*holder));
    }
  }
  if (token.id >= 0 && token.id != *id && !std::exchange(has_warned_, true)) {
    observer_.warn(io::about(path, "{} is listed with the id {} but gets {}, as in transformers", describe(),
                             token.id, *id));
  }
  token.id = *id;
  next_id_ = std::max(next_id_, *id + 1);
  tokens_[token.content] = token;
}

void AddedVocabulary::add(const TokenizerConfig& config, SpecialTokens& special) {
  if (!config.names_only) {
    for (const AddedToken& token : config.added) add(token, config.path);
  }
  for (const auto& [role, token, is_default] : config.named) {
    if (!config.names_only && (!is_default || find(token.content))) {
      const auto earlier = tokens_.find(token.content);
      if (earlier == tokens_.end()) {
        add(token, config.path);
      } else if (role.ends_with("_token")) {
        earlier->second.special = true;
      }
    }
    if (role == "bos_token") special.bos = find(token.content);
    if (role == "eos_token") special.eos = find(token.content);
    if (role == "mask_token") special.mask = find(token.content);
    if (role == "pad_token") special.pad = find(token.content);
  }
}

std::optional<Token> AddedVocabulary::find(const std::string& content) const {
  const auto added = tokens_.find(content);
  return added != tokens_.end() ? added->second.id : vocabulary_.find(content);
}

void AddedVocabulary::install(Pipeline& pipeline) const {
  for (const auto& [content, token] : tokens_) {
    const std::string spelling =
        token.normalized && pipeline.normalizer ? pipeline.normalizer(content, nullptr) : content;
    (token.normalized ? pipeline.normalized_matcher : pipeline.raw_matcher).add(spelling, token);
    pipeline.added_pieces[token.id] = spelling;
    if (token.special) pipeline.special_ids.insert(token.id);
  }
  pipeline.vocab_size = std::max<int64_t>(vocabulary_.id_limit(), next_id_);
}

}  // namespace grille::text
