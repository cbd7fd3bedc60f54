#include "model/adapters/adapter_config.h"

#include <unicode/regex.h>

#include <algorithm>
#include <cmath>

#include "model/loading/config_options.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille {
namespace {

/// As in PEFT, a pattern is a regular expression for the last parts of a module's name.
std::function<bool(const std::string&)> module_matcher(const std::string& pattern, const std::string& file) {
  UErrorCode status = U_ZERO_ERROR;
  const std::shared_ptr<const icu::RegexPattern> compiled(
      icu::RegexPattern::compile(icu::UnicodeString::fromUTF8("(.*\\.)?(" + pattern + ")"), 0, status));
  if (U_FAILURE(status))
    io::fail_in(file, "the pattern {} is not understood: {}", io::quote(pattern), u_errorName(status));
  return [=](const std::string& module) {
    UErrorCode outcome = U_ZERO_ERROR;
    const icu::UnicodeString name = icu::UnicodeString::fromUTF8(module);
    const std::unique_ptr<icu::RegexMatcher> matcher(compiled->matcher(name, outcome));
    if (matcher) matcher->setTimeLimit(100, outcome);  // in units of 10,000 steps
    const bool matches = matcher && matcher->matches(outcome) != 0;
    if (U_FAILURE(outcome))
      io::fail_in(file, "the pattern {} failed on {}: {}", io::quote(pattern), module, u_errorName(outcome));
    return matches;
  };
}

void check_kind(const io::KeyReader& options) {
  if (options["peft_type"].text() != "LORA") options["peft_type"].refuse_value("Only LORA is.");
  if (!io::is_one_of(options["bias"].text("none"), "none all lora_only")) options["bias"].refuse_value();
  if (!io::is_one_of(options["task_type"].text("CAUSAL_LM"), "CAUSAL_LM SEQ_CLS"))
    options["task_type"].refuse_value("CAUSAL_LM and SEQ_CLS are.");
  const io::KeyReader start = options["init_lora_weights"];
  if (start.is_text() && !io::is_one_of(io::lower_case(start.text()), "gaussian eva orthogonal nora mica"))
    start.refuse_value(
        "Such a start changes the base model too. Save the model after PEFT's merge_and_unload().");
  // The tensors show which modules there are, how they lie, and which are tied.
  options.pass_over({"target_modules", "exclude_modules", "layers_to_transform", "layers_pattern",
                     "fan_in_fan_out", "lora_bias", "ensure_weight_tying"});
  // These only steered the training.
  options.pass_over({"eva_config", "corda_config", "astra_config", "lora_ga_config", "loftq_config",
                     "inference_mode", "lora_dropout", "peft_version", "megatron_core", "qalora_group_size",
                     "runtime_config"});
}

}  // namespace

AdapterConfig::AdapterConfig(const std::filesystem::path& path) {
  const io::KeyReader options(path);
  check_kind(options);
  base = options["base_model_name_or_path"].text("");
  if (const std::string revision(options["revision"].text(""));
      !revision.empty() && !base.empty() && !exists(io::quiet_status(base)))
    base += "@" + revision;
  const std::string_view made_as =
      options["auto_mapping"].is_given() ? options["auto_mapping"]["base_model_class"].text("") : "";
  classifies = options["task_type"].text("") == "SEQ_CLS" || made_as.ends_with("ForSequenceClassification");
  has_magnitudes = options["use_dora"].flag(false);
  scales_by_root_ = options["use_rslora"].flag(false);
  copied_ = options["modules_to_save"].list<std::string>();

  rank_.usual = static_cast<double>(options["r"].count(8));
  alpha_.usual = options["lora_alpha"].positive(8);
  for (const auto& [key, values] : {std::pair{"rank_pattern", &rank_}, {"alpha_pattern", &alpha_}}) {
    if (!options[key].is_given()) continue;
    for (const io::KeyReader& value : options[key].members())
      values->patterns.emplace_back(
          module_matcher(std::string(value.key()), options.source()),
          values == &rank_ ? static_cast<double>(value.count({}, 0)) : value.positive());
  }

  if (const io::KeyReader indices = options["trainable_token_indices"]; indices.is_object()) {
    for (const io::KeyReader& module : indices.members())
      tokens_[std::string(module.key())] = tokens_of(module);
  } else if (!indices.is_null()) {
    tokens_[""] = tokens_of(indices);
  }
  refuse_unread(options);
}

double AdapterConfig::ByModule::operator()(const std::string& module) const {
  const auto found = std::ranges::find_if(patterns, [&](const auto& entry) { return entry.first(module); });
  return found == patterns.end() ? usual : found->second;
}

int64_t AdapterConfig::rank_of(const std::string& module) const {
  return static_cast<int64_t>(rank_(module));
}

float AdapterConfig::scale_of(const std::string& module) const {
  const double rank = rank_(module);
  return static_cast<float>(alpha_(module) / (scales_by_root_ ? std::sqrt(rank) : rank));
}

bool AdapterConfig::copies(const std::string& tensor) const {
  return std::ranges::any_of(
      copied_, [&](const std::string& end) { return tensor.find(end + ".") != std::string::npos; });
}

std::vector<Token> AdapterConfig::trained_tokens(const std::string& module) const {
  const auto found =
      std::ranges::find_if(tokens_, [&](const auto& entry) { return module.ends_with(entry.first); });
  return found == tokens_.end() ? std::vector<Token>() : found->second;
}

}  // namespace grille
