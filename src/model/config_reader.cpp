#include "model/config_reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "io/json_file.h"

namespace grille {
namespace {

constexpr int64_t largest_count = int64_t{1} << 30;

std::string excerpt(const nlohmann::json& value) {
  const std::string text = value.dump(-1, ' ', true);
  return text.size() > 80 ? text.substr(0, 77) + "..." : text;
}

bool suggests_architecture(std::string_view key) {
  constexpr std::array words = {
      "act",  "alibi",      "attention",     "attn",     "auto_map", "bias",     "cap",   "causal", "clip",
      "dim",  "embed",      "expert",        "ffn",      "head",     "layer",    "logit", "mask",   "mlp",
      "moe",  "multiplier", "norm",          "position", "quant",    "residual", "rope",  "rotary", "scal",
      "sink", "softcap",    "bidirectional", "mrope",    "spars",    "window"};
  const std::string parts = "_" + std::string(key);
  return std::ranges::any_of(
      words, [&](const char* word) { return parts.find("_" + std::string(word)) != std::string::npos; });
}

// False is not always harmless: use_rope = false would change the model.
bool is_off_by_default(std::string_view key) {
  return key.ends_with("_bias") || key.ends_with("_interleaved") || key == "add_cross_attention" ||
         key == "use_mrope" || key == "use_sliding_window" || key == "cross_attention";
}

bool is_within(const nlohmann::json& value, int64_t least, int64_t most) {
  return value.is_number_integer() && value.get<double>() >= static_cast<double>(least) &&
         value.get<double>() <= static_cast<double>(most);
}

}  // namespace

ConfigReader::ConfigReader(const std::filesystem::path& path) : ConfigReader(io::read_json(path), path) {}

ConfigReader::ConfigReader(const nlohmann::json& object, std::string file)
    : file_(std::move(file)), object_(std::make_shared<nlohmann::json>(object)) {
  if (!object_->is_object()) fail("{}: expected a JSON object of options.", file_);
}

const nlohmann::json* ConfigReader::find(const std::string& key, bool required) {
  asked_.insert(key);
  const auto found = object_->find(key);
  if (found != object_->end() && !found->is_null()) return &*found;
  if (required) fail("{}: the option {}{} is missing.", file_, section_, key);
  return nullptr;
}

void ConfigReader::wrong_type(const std::string& key, std::string_view expected) const {
  fail("{}: {}{} is {} but must be {}.", file_, section_, key, excerpt(object_->at(key)), expected);
}

bool ConfigReader::has(const std::string& key) {
  const nlohmann::json* value = find(key, false);
  return value != nullptr && (!value->is_object() || !value->empty());
}

bool ConfigReader::is_null(const std::string& key) const {
  return object_->contains(key) && object_->at(key).is_null();
}

int64_t ConfigReader::count(const std::string& key, std::optional<int64_t> fallback, int64_t least) {
  const nlohmann::json* value = find(key, !fallback);
  if (value == nullptr) return *fallback;
  if (!is_within(*value, least, largest_count))
    wrong_type(key, fmt::format("a whole number from {} to 2^30", least));
  return value->get<int64_t>();
}

double ConfigReader::number(const std::string& key, std::optional<double> fallback) {
  const nlohmann::json* value = find(key, !fallback);
  if (value == nullptr) return *fallback;
  if (!value->is_number() || value->get<double>() <= 0 || value->get<double>() >= 1e30)
    wrong_type(key, "a number above 0");
  return value->get<double>();
}

bool ConfigReader::flag(const std::string& key, bool fallback) {
  const nlohmann::json* value = find(key, false);
  if (value == nullptr) return fallback;
  if (!value->is_boolean()) wrong_type(key, "true or false");
  return value->get<bool>();
}

std::string ConfigReader::text(const std::string& key, std::optional<std::string> fallback) {
  const nlohmann::json* value = find(key, !fallback);
  if (value == nullptr) return std::move(*fallback);
  if (!value->is_string()) wrong_type(key, "a string");
  return value->get<std::string>();
}

std::vector<std::string> ConfigReader::texts(const std::string& key) {
  const nlohmann::json* value = find(key, false);
  if (value == nullptr) return {};
  if (!value->is_array() || !std::ranges::all_of(*value, &nlohmann::json::is_string))
    wrong_type(key, "a list of strings");
  return value->get<std::vector<std::string>>();
}

size_t ConfigReader::choice(const std::string& key, std::initializer_list<std::string_view> choices) {
  const auto* found = std::ranges::find(choices, text(key));
  if (found == choices.end())
    wrong_type(key, fmt::format("one of {}", fmt::join(choices.begin(), choices.end(), ", ")));
  return found - choices.begin();
}

std::vector<double> ConfigReader::numbers(const std::string& key) {
  const nlohmann::json* value = find(key, false);
  if (value == nullptr) return {};
  if (!std::ranges::all_of(*value, &nlohmann::json::is_number)) wrong_type(key, "a number or a list of them");
  return value->is_array() ? value->get<std::vector<double>>() : std::vector{value->get<double>()};
}

std::vector<std::string> ConfigReader::labels() {
  if (!has("id2label")) return default_labels(2);
  ConfigReader table = section("id2label");
  std::vector<std::string> names(table.whole().size());
  for (size_t index = 0; index < names.size(); ++index) names[index] = table.text(std::to_string(index));
  if (names.size() < 2) refuse("id2label", "A classifier has two labels or more.");
  return names;
}

std::vector<std::string> ConfigReader::default_labels(int64_t count) {
  std::vector<std::string> names(count);
  for (int64_t index = 0; index < count; ++index) names[index] = fmt::format("LABEL_{}", index);
  return names;
}

std::vector<Token> ConfigReader::tokens(const std::string& key) {
  const nlohmann::json* value = find(key, false);
  std::vector<Token> ids;
  if (value == nullptr) return ids;
  for (const nlohmann::json& id : *value) {  // a number iterates as a list of itself
    if (!is_within(id, -1, largest_count)) wrong_type(key, "a token id or a list of them");
    ids.push_back(id.get<Token>());
  }
  return ids;
}

Activation ConfigReader::activation(const std::string& key, const std::string& fallback) {
  const std::string name = text(key, fallback);
  if (name == "silu" || name == "swish") return Activation::silu;
  if (name == "gelu_new" || name == "gelu_fast" || name == "gelu_pytorch_tanh") return Activation::gelu_tanh;
  if (name == "gelu") return Activation::gelu;
  if (name == "relu") return Activation::relu;
  refuse(key, "The activations are silu, gelu, gelu_new and relu.");
}

ConfigReader ConfigReader::section(const std::string& key) {
  const nlohmann::json* value = find(key, true);
  if (!value->is_object()) wrong_type(key, "an object");
  ConfigReader inner = *this;
  inner.section_ += key + ".";
  inner.object_ = {object_, value};
  inner.asked_.clear();
  return inner;
}

void ConfigReader::pass_over(std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) asked_.emplace(key);
}

void ConfigReader::refuse(const std::string& key, std::string_view detail) const {
  fail("{}: {}{} = {} is not implemented.{}{}", file_, section_, key, excerpt(object_->at(key)),
       detail.empty() ? "" : " ", detail);
}

void ConfigReader::finish(const Observer& observer, bool strictly) const {
  std::string unknown;
  for (const auto& [key, value] : object_->items()) {
    const bool switched_off = value.is_null() || (value.is_structured() && value.empty()) ||
                              (value == false && (!suggests_architecture(key) || is_off_by_default(key)));
    if (asked_.contains(key) || switched_off || key.starts_with('_')) continue;
    if (strictly || !section_.empty() || suggests_architecture(key)) refuse(key);
    unknown += (unknown.empty() ? "" : ", ") + key;
  }
  if (!unknown.empty())
    observer.warn(fmt::format("{}: taken as notes, not as options of the model: {}.", file_, unknown));
}

}  // namespace grille
