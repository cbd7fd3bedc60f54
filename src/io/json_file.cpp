#include "offered/io/json_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "grille/io/file.h"
#include "io/ordered_json.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

constexpr int max_depth = 128;
constexpr int64_t max_values = 10'000'000;

struct Outline {
  int depth = 0;
  int64_t values = 0;
  int64_t keys = 0;
};

/// Measured before parsing, because a value takes many times the memory of its text, and copying or
/// printing one recurses.
Outline outline_of(std::string_view text) {
  Outline outline;
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size() && outline.depth <= max_depth; ++i) {
    const char c = text[i];
    if (c == '"') in_string = !in_string;
    if (in_string) {
      if (c == '\\') ++i;
    } else if (c == '[' || c == '{') {
      outline.depth = std::max(outline.depth, ++depth);
      ++outline.values;
    } else if (c == ']' || c == '}') {
      --depth;
    } else if (c == ',') {
      ++outline.values;
    } else if (c == ':') {
      ++outline.keys;
    }
  }
  return outline;
}

int64_t count_keys(const nlohmann::json& value) {
  if (!value.is_structured()) return 0;
  int64_t count = value.is_object() ? static_cast<int64_t>(value.size()) : 0;
  for (const nlohmann::json& item : value) count += count_keys(item);
  return count;
}

/// The library's message without its code, its own idea of the place, and its echo of the input.
std::string_view cause_of(const nlohmann::json::exception& error) {
  std::string_view cause = error.what();
  cause = cause.substr(0, cause.find("; last read"));
  const size_t dash = cause.find(" - ");
  return cause.substr(dash != std::string_view::npos ? dash + 3 : cause.find("] ") + 2, 120);
}

template <class Json>
std::pair<Json, Outline> parse_as(std::string_view text, const std::filesystem::path& path,
                                  int64_t first_line) {
  const auto fail_at = [&](size_t offset, std::string_view cause) {
    const std::string_view before = text.substr(0, offset);
    fail_in(path, "line {}, column {}: invalid JSON: {}", first_line + std::ranges::count(before, '\n'),
            before.size() - (before.rfind('\n') + 1) + 1, cause);
  };
  // The parser would take a NUL for the end of the text.
  if (const size_t nul = text.find('\0'); nul != std::string_view::npos) fail_at(nul, "a NUL byte");
  const Outline outline = outline_of(text);
  if (outline.depth > max_depth) {
    fail_in(path, "line {}: the JSON is nested deeper than the limit of {}", first_line, max_depth);
  }
  if (outline.values > max_values) {
    fail_in(path, "line {}: the JSON holds more than the limit of {} values", first_line, max_values);
  }
  std::pair<Json, Outline> parsed{Json(), outline};
  try {
    parsed.first = Json::parse(text);
  } catch (const nlohmann::json::parse_error& error) {
    fail_at(error.byte - 1, cause_of(error));
  } catch (const nlohmann::json::exception& error) {
    fail_in(path, "line {}: invalid JSON: {}", first_line, cause_of(error));
  }
  return parsed;
}

}  // namespace

OrderedJson parse_ordered_json(std::string_view text, const std::filesystem::path& path) {
  return parse_as<OrderedJson>(text, path, 1).first;
}

nlohmann::json parse_json(std::string_view text, const std::filesystem::path& path, RepeatedKeys repeated,
                          int64_t first_line) {
  auto [value, outline] = parse_as<nlohmann::json>(text, path, first_line);
  if (repeated == RepeatedKeys::refuse && count_keys(value) != outline.keys) {
    fail_in(path, "line {}: a JSON object holds the same key twice", first_line);
  }
  return std::move(value);
}

nlohmann::json read_json(const std::filesystem::path& path) {
  const std::string text = read_file(path, max_json_bytes);
  refuse_failed_download(path, text);
  return parse_json(text, path);
}

nlohmann::json with_lower_keys(nlohmann::json row) {
  if (!row.is_object()) return row;
  nlohmann::json added = nlohmann::json::object();
  for (const auto& member : row.items()) {
    if (const std::string key = lower_case(member.key()); !row.contains(key)) added[key] = member.value();
  }
  row.update(added);
  return row;
}

void write_json(const std::filesystem::path& path, const nlohmann::json& value) {
  write_file(path, value.dump(2) + '\n');
}

}  // namespace grille::io
