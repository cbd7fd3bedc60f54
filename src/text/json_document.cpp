#include "text/json_document.h"

#include <bit>
#include <nlohmann/json.hpp>

#include "io/json_file.h"
#include "io/message.h"
#include "io/placeholder.h"

namespace grille::text {
namespace {

using Kind = JsonDocument::Kind;

constexpr size_t max_depth = 64;
constexpr size_t max_nodes = 10'000'000;

/// Takes the events of nlohmann's parser, which stops when one returns false.
class Builder {
 public:
  explicit Builder(JsonDocument& document) : document_(document) {}

  bool null() { return add(Kind::null, 0); }
  bool boolean(bool value) { return add(Kind::boolean, value ? 1 : 0); }
  bool number_integer(int64_t value) { return add(Kind::integer, value); }
  bool number_unsigned(uint64_t value) { return add(Kind::integer, std::min<uint64_t>(value, INT64_MAX)); }
  bool number_float(double value, const std::string&) {
    return add(Kind::real, std::bit_cast<int64_t>(value + 0.0));
  }
  bool string(const std::string& value) {
    const bool has_room = add(Kind::string, document_.strings.size());
    document_.nodes.back().size = value.size();
    document_.strings += value;
    return has_room;
  }
  bool key(const std::string& value) {
    --document_.nodes[open_.back()].size;  // a member counts once
    return string(value);
  }
  bool start_object(size_t) { return open(Kind::object); }
  bool start_array(size_t) { return open(Kind::array); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  static bool binary(const nlohmann::json::binary_t&) { return false; }
  static bool parse_error(size_t, const std::string&, const nlohmann::json::exception&) { return false; }

 private:
  bool add(Kind kind, int64_t number) {
    if (!open_.empty()) ++document_.nodes[open_.back()].size;
    document_.nodes.push_back({kind, static_cast<uint32_t>(document_.nodes.size() + 1), number, 0});
    return document_.nodes.size() <= max_nodes;
  }
  bool open(Kind kind) {
    const bool has_room = add(kind, 0);
    open_.push_back(document_.nodes.size() - 1);
    return has_room && open_.size() <= max_depth;
  }
  bool close() {
    document_.nodes[open_.back()].end = document_.nodes.size();
    open_.pop_back();
    return true;
  }

  JsonDocument& document_;
  std::vector<size_t> open_;
};

}  // namespace

JsonDocument::JsonDocument(std::filesystem::path file, std::string_view contents) : path(std::move(file)) {
  io::refuse_failed_download(path, contents);
  nodes.reserve(std::min(contents.size() / 8, max_nodes));
  strings.reserve(contents.size());
  Builder builder(*this);
  // The parser would take a NUL for the end of the text.
  if (contents.find('\0') == std::string_view::npos && nlohmann::json::sax_parse(contents, &builder)) return;
  io::parse_json(contents, path);  // throws for bad syntax, with the line and column
  io::fail_in(path, "the JSON has more than {} levels or {} values", max_depth, max_nodes);
}

}  // namespace grille::text
