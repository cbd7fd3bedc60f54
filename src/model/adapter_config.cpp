#include "model/adapter_config.h"

#include <unicode/regex.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "grille/io/file.h"
#include "io/message.h"
#include "io/strings.h"
#include "model/config_reader.h"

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

void check_kind(ConfigReader& options) {
  if (options.text("peft_type") != "LORA") options.refuse("peft_type", "Only LORA is.");
  if (!io::is_one_of(options.text("bias", "none"), "none all lora_only")) options.refuse("bias");
  if (!io::is_one_of(options.text("task_type", "CAUSAL_LM"), "CAUSAL_LM SEQ_CLS"))
    options.refuse("task_type", "CAUSAL_LM and SEQ_CLS are.");
  const nlohmann::json start = options.whole().value("init_lora_weights", nlohmann::json());
  if (start.is_string() &&
      !io::is_one_of(io::lower_case(start.get<std::string>()), "gaussian eva orthogonal nora mica"))
    options.refuse(
        "init_lora_weights",
        "Such a start changes the base model too. Save the model after PEFT's merge_and_unload().");
  // The tensors show which modules there are, how they lie, and which are tied.
  options.pass_over({"target_modules", "exclude_modules", "layers_to_transform", "layers_pattern",
                     "fan_in_fan_out", "lora_bias", "ensure_weight_tying"});
  // These only steered the training.
  options.pass_over({"init_lora_weights", "eva_config", "corda_config", "astra_config", "lora_ga_config",
                     "loftq_config", "inference_mode", "lora_dropout", "peft_version", "megatron_core",
                     "qalora_group_size", "runtime_config"});
}

}  // namespace

AdapterConfig::AdapterConfig(const std::filesystem::path& path) {
  ConfigReader options(path);
  check_kind(options);
  base = options.text("base_model_name_or_path", "");
  std::error_code ignored;
  if (const std::string revision = options.text("revision", "");
      !revision.empty() && !base.empty() && !std::filesystem::exists(base, ignored))
    base += "@" + revision;
  const std::string made_as =
      options.has("auto_mapping") ? options.section("auto_mapping").text("base_model_class", "") : "";
  classifies = options.text("task_type", "") == "SEQ_CLS" || made_as.ends_with("ForSequenceClassification");
  has_magnitudes = options.flag("use_dora", false);
  scales_by_root_ = options.flag("use_rslora", false);
  copied_ = options.texts("modules_to_save");

  rank_.usual = static_cast<double>(options.count("r", 8));
  alpha_.usual = options.number("lora_alpha", 8);
  for (const auto& [key, values] : {std::pair{"rank_pattern", &rank_}, {"alpha_pattern", &alpha_}}) {
    if (!options.has(key)) continue;
    ConfigReader patterns = options.section(key);
    const auto in_order = nlohmann::ordered_json::parse(io::read_file(path));
    for (const auto& entry : in_order.at(key).items()) {
      const std::string& pattern = entry.key();
      values->patterns.emplace_back(
          module_matcher(pattern, options.file()),
          values == &rank_ ? static_cast<double>(patterns.count(pattern, {}, 0)) : patterns.number(pattern));
    }
  }

  const std::string indices = "trainable_token_indices";
  if (options.has(indices) && options.whole().at(indices).is_object()) {
    ConfigReader modules = options.section(indices);
    for (const auto& entry : modules.whole().items()) tokens_[entry.key()] = modules.tokens(entry.key());
  } else if (options.has(indices)) {
    tokens_[""] = options.tokens(indices);
  }
  options.finish_strictly();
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
