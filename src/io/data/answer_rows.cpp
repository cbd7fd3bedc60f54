#include "offered/io/answer_rows.h"

#include <array>
#include <map>
#include <set>

#include "grille/io/shards.h"
#include "io/data/columns.h"
#include "io/data/header.h"
#include "io/data/json_rows.h"
#include "io/data/records.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

// A template may write a tool's arguments in the order of their keys.
using Ordered = nlohmann::ordered_json;
using VisitRow = std::function<void(const Ordered&, int64_t line)>;

/// The key that tells a row's shape; empty if it has none of the four.
std::string_view shape_of(const std::function<bool(const char*)>& has) {
  if (has("messages") || has("conversations")) return has("messages") ? "messages" : "conversations";
  return has("prompt") && has("completion")    ? "prompt"
         : has("instruction") && has("output") ? "instruction"
                                               : "";
}

char delimiter_of(const Source& source) {
  const auto cells = [&](char delimiter) { return cells_of(source.lines[0].text, delimiter).size(); };
  return std::ranges::max(any_delimiter, {}, cells);
}

// A cell keeps its spaces, since a completion often starts with one.
void for_each_table_row(Source& source, const VisitRow& visit) {
  source.read_rest();
  const char delimiter = delimiter_of(source);
  const std::vector<std::string> names = cells_of(source.lines[0].text, delimiter);
  const Records records = parse_records(source.text, {.delimiter = delimiter, .trims = false}, 1);
  if (!records.fault.empty()) fail_in(source.path, "{}", records.fault);
  for (const Record& record : std::span(records.rows).subspan(1)) {
    if (record.cells.size() == 1 && trim(record.cells[0]).empty()) continue;
    if (record.cells.size() != names.size())
      fail_in(source.path, "line {}: the row has {} cells, but the header has {}", record.line,
              record.cells.size(), names.size());
    Ordered row = Ordered::object();
    for (size_t column = 0; column < names.size(); ++column) {
      const std::string name = lower_case(names[column]);
      if (!name.empty() && row.contains(name)) fail_in(source.path, "two columns are called {}", quote(name));
      row[name] = record.cells[column];
    }
    visit(row, record.line);
  }
}

class RowReader {
 public:
  RowReader(const Ordered& row, std::string origin) : row_(row), result_{std::move(origin)} {}

  AnswerRow read(std::set<std::string>& unread) {
    const std::string_view shape =
        shape_of([&](const char* key) { return row_.contains(key) && !row_[key].is_null(); });
    if (shape.empty())
      refuse(
          "it has no messages, conversations, prompt and completion, or instruction and output, or one is "
          "null");
    // After a plain prompt, a completion may well be JSON that the model is to write.
    if (shape == "prompt" && !holds_messages("prompt") && !row_["completion"].is_array()) {
      result_.prompt = text("prompt");
      result_.completion = text("completion");
      result_.has_empty_answer = trim(result_.completion).empty();
    } else {
      read_chat(shape);
    }
    for (const auto& [key, value] : row_.items()) {
      if (!read_.contains(key) && role_of(key) != Role::id && !value.is_null()) unread.insert(key);
    }
    return result_;
  }

 private:
  [[noreturn]] void refuse(const std::string& cause) const { fail("{}: {}.", result_.origin, cause); }

  Ordered take(std::string_view key) { return row_.value(*read_.emplace(key).first, Ordered()); }

  std::string text(std::string_view key) {
    const Ordered value = take(key);
    if (value.is_structured())
      refuse(fmt::format("{} is an {}, not one text", quote(key), value.type_name()));
    return value.is_string() ? value.get<std::string>() : value.is_null() ? "" : value.dump();
  }

  /// As a list, or as a list's text, in JSON or as Python prints it.
  bool holds_messages(const char* key) const {
    if (!row_[key].is_string()) return row_[key].is_array();
    std::string start(trim(row_[key].get_ref<const std::string&>()).substr(0, 64));
    std::erase_if(start,
                  [](char c) { return std::string_view(" \t\r\n\"'").find(c) != std::string_view::npos; });
    return std::ranges::any_of(std::array{"[{role:", "[{content:", "[{from:", "[{value:"},
                               [&](const char* own) { return start.starts_with(own); });
  }

  /// A table, and some data sets, hold it as JSON in a string.
  Ordered structure(std::string_view key) {
    Ordered value = take(key);
    if (value.is_string()) {
      const std::string json = value;
      value = json.empty() ? Ordered() : Ordered::parse(json, nullptr, false);
    }
    if (!value.is_structured() && !value.is_null())
      refuse(fmt::format("{} is not a list in JSON. From Python, write it with json.dumps", quote(key)));
    return value;
  }

  void add(const char* role, const std::string& content) {
    messages_.push_back({{"role", role}, {"content", content}});
  }

  void add_messages(std::string_view key, bool is_scored) {
    static const std::map<std::string, std::string> roles = {
        {"human", "user"}, {"gpt", "assistant"}, {"model", "assistant"}, {"bot", "assistant"}};
    const Ordered given = structure(key);
    if (!given.is_array()) refuse(fmt::format("{} is not a list of messages", quote(key)));
    for (const Ordered& own : given) {
      if (!own.is_object()) refuse(fmt::format("message {} has no role", messages_.size() + 1));
      Ordered message = Ordered::object();
      // Parquet gives each message the keys of all, as nulls.
      for (const auto& [name, value] : own.items()) {
        if (!value.is_null() || name == "content")
          message[name == "from" ? "role" : name == "value" ? "content" : name] = value;
      }
      if (!message.value("role", Ordered()).is_string())
        refuse(fmt::format("message {} has no role", messages_.size() + 1));
      std::string role = lower_case(message["role"].get<std::string>());
      if (roles.contains(role)) role = roles.at(role);
      if (!is_one_of(role, "system developer user assistant tool ipython function"))
        refuse(fmt::format("message {} has the role {}, which is none of system, user, assistant and tool",
                           messages_.size() + 1, quote(role)));
      if (const Ordered weight = message.value("weight", Ordered(1)); weight != 0 && weight != 1)
        refuse(fmt::format("the weight of message {} must be 0 or 1", messages_.size() + 1));
      message["role"] = role;
      const bool is_wanted = is_scored && message.value("train", Ordered()) != false;
      if (!is_wanted && role == "assistant") message["weight"] = 0;
      if (role == "system" && messages_.size() == 1 && !text("system").empty())
        refuse("it has both a 'system' and a system message");
      messages_.push_back(std::move(message));
    }
  }

  void read_chat(std::string_view shape) {
    if (const std::string system = text("system"); !system.empty()) add("system", system);
    if (shape == "instruction") {
      const std::string input = text("input");
      add("user", text("instruction") + (input.empty() ? "" : "\n\n" + input));
      add("assistant", text("output"));
    } else if (shape == "prompt") {
      holds_messages("prompt") ? add_messages("prompt", false) : add("user", text("prompt"));
      holds_messages("completion") ? add_messages("completion", true) : add("assistant", text("completion"));
    } else {
      add_messages(shape, true);
    }
    result_.has_empty_answer = std::ranges::any_of(messages_, [](const Ordered& own) {
      const Ordered content = own.value("content", Ordered());
      return own["role"] == "assistant" && own.value("weight", Ordered()) != 0 &&
             !own.contains("tool_calls") && content.is_string() &&
             trim(content.get_ref<const std::string&>()).empty();
    });
    Ordered chat = structure("chat_template_kwargs");
    if (chat.is_array()) refuse("chat_template_kwargs must be an object");
    if (const Ordered tools = structure("tools"); !tools.is_null()) chat["tools"] = tools;
    chat["messages"] = std::move(messages_);
    result_.chat = chat.dump();
  }

  const Ordered& row_;
  AnswerRow result_;
  Ordered messages_ = Ordered::array();
  std::set<std::string> read_;
};

bool starts_with_answers(Source& source) {
  const std::string_view format = format_of(source);
  std::set<std::string> names;
  if (format == "jsonl") {
    for_each_json_row(source, false, [&](const JsonRow& row) {
      for (const auto& item : row.value.items()) {
        if (!item.value().is_null() || lower_case(item.key()) == "text")
          names.insert(lower_case(trim(item.key())));
      }
      return false;
    });
  } else if (format == "csv" || format == "tsv") {
    for (const std::string& name : cells_of(source.lines[0].text, delimiter_of(source)))
      names.insert(lower_case(name));
  }
  return !names.contains("text") && !shape_of([&](const char* key) { return names.contains(key); }).empty();
}

}  // namespace

std::string spoken_text(const AnswerRow& row) {
  std::string text = row.prompt + row.completion;
  const Ordered chat = row.chat.empty() ? Ordered{{"messages", Ordered::array()}} : Ordered::parse(row.chat);
  for (const Ordered& message : chat["messages"]) {
    if (const Ordered content = message.value("content", Ordered()); content.is_string())
      text += content.get<std::string>() + '\n';
  }
  return text;
}

std::string without_last_answer(const AnswerRow& row, const std::optional<std::string>& system) {
  Ordered chat = row.chat.empty() ? Ordered::object() : Ordered::parse(row.chat);
  Ordered& messages = chat["messages"];
  if (row.chat.empty()) messages.push_back({{"role", "user"}, {"content", row.prompt}});
  if (!messages.empty() && messages.back()["role"] == "assistant") messages.erase(messages.size() - 1);
  if (system && !messages.empty() && messages[0]["role"] == "system")
    fail("{}: it has a system message already. Leave out {}.", row.origin, option("system"));
  if (system) messages.insert(messages.begin(), Ordered{{"role", "system"}, {"content", *system}});
  return chat.dump(-1, ' ', false, Ordered::error_handler_t::replace);
}

bool holds_answers(const std::filesystem::path& path, const DataOptions& options) {
  if (!options.text_column.empty()) return false;
  const Observer silent;
  for (const std::filesystem::path& shard : shards_of(path, silent)) {
    if (Source source(shard, options, silent, Purpose::corpus); !source.lines.empty())
      return starts_with_answers(source);
  }
  return false;
}

void for_each_answer_row(const std::filesystem::path& path, const DataOptions& options,
                         const Observer& observer, const std::function<void(AnswerRow)>& visit) {
  std::set<std::string> unread;
  for_each_source(path, options, observer, Purpose::corpus, [&](Source& source) {
    const VisitRow read = [&](const Ordered& row, int64_t line) {
      visit(RowReader(row, fmt::format("{}line {}", std::string(about(source.path, "")), line)).read(unread));
    };
    const std::string_view format = format_of(source);
    if (format == "csv" || format == "tsv") return for_each_table_row(source, read);
    if (format != "jsonl")
      fail_in(source.path, "it holds no rows, but the first file holds prompts with answers");
    for_each_json_row(source, false, [&](const JsonRow& row) {
      read(row.text.starts_with('{') ? Ordered::parse(row.text) : Ordered::object(), row.line);
      return true;
    });
  });
  if (!unread.empty())
    observer.warn(about(path, "the rows are prompts with answers, and {} {} not read.",
                        quote_all(std::vector(unread.begin(), unread.end())),
                        unread.size() == 1 ? "is" : "are"));
}

}  // namespace grille::io
