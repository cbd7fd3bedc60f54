#include "io/checkpoint/pickle.h"

#include <algorithm>

#include "offered/io/bytes.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

using Kind = PickleValue::Kind;

// A tensor takes about 35 instructions, and an instruction makes at most one value.
constexpr int64_t max_instructions = 2'000'000;
constexpr int max_pickle_depth = 128;

/// The stack machine. Instructions carry the names that Python's `pickletools` gives them.
class Unpickler {
 public:
  Unpickler(std::string_view bytes, std::deque<PickleValue>& values, const std::filesystem::path& path)
      : rest_(bytes), values_(values), path_(path) {}

  const PickleValue* run() {
    for (int64_t count = 0; count < max_instructions; ++count) {
      const auto code = number<uint8_t>();
      if (code == '.') return pop();  // STOP
      if (!(run_scalar(code) || run_container(code) || run_object(code) || run_bookkeeping(code))) {
        fail_in(path_,
                "the pickle is damaged, or holds more than tensors and plain data (instruction {:#04x})",
                code);
      }
    }
    fail_in(path_, "the pickle is longer than the limit of {} instructions", max_instructions);
  }

  size_t unread() const { return rest_.size(); }

 private:
  bool run_scalar(uint8_t code) {
    // clang-format off
    switch (code) {
      case 'N':  push({}); break;                                              // NONE
      case 0x88: push({.kind = Kind::boolean, .integer = 1}); break;           // NEWTRUE
      case 0x89: push({.kind = Kind::boolean}); break;                         // NEWFALSE
      case 'K':  push_integer(number<uint8_t>()); break;                       // BININT1
      case 'M':  push_integer(number<uint16_t>()); break;                      // BININT2
      case 'J':  push_integer(number<int32_t>()); break;                       // BININT
      case 0x8a: push_long(take(number<uint8_t>())); break;                    // LONG1
      case 0x8b: push_long(take(number<uint32_t>())); break;                   // LONG4
      case 'I':                                                                // INT
      case 'L':  push_decimal(line()); break;                                  // LONG
      case 'G':  push_real(__builtin_bswap64(number<uint64_t>())); break;      // BINFLOAT
      case 0x8c: push_text(Kind::string, number<uint8_t>()); break;            // SHORT_BINUNICODE
      case 'X':  push_text(Kind::string, number<uint32_t>()); break;           // BINUNICODE
      case 'U':  push_text(Kind::string, number<uint8_t>()); break;            // SHORT_BINSTRING, Python 2's
      case 'T':  push_text(Kind::string, number<uint32_t>()); break;           // BINSTRING, likewise
      case 'C':  push_text(Kind::other, number<uint8_t>()); break;             // SHORT_BINBYTES
      case 'B':  push_text(Kind::other, number<uint32_t>()); break;            // BINBYTES
      case 0x96: push_text(Kind::other, number<uint64_t>()); break;            // BYTEARRAY8
      default:   return false;
    }
    // clang-format on
    return true;
  }

  bool run_container(uint8_t code) {
    // clang-format off
    switch (code) {
      case ')':                                                                // EMPTY_TUPLE
      case ']':                                                                // EMPTY_LIST
      case 0x8f: push({.kind = Kind::sequence}); break;                        // EMPTY_SET
      case '}':  push({.kind = Kind::dictionary}); break;                      // EMPTY_DICT
      case 0x85:                                                               // TUPLE1
      case 0x86:                                                               // TUPLE2
      case 0x87: push_sequence(pop_items(code - 0x84)); break;                 // TUPLE3
      case 't':                                                                // TUPLE
      case 0x91: push_sequence(pop_marked()); break;                           // FROZENSET
      case 'a':  extend(Kind::sequence, pop_items(1)); break;                  // APPEND
      case 'e':                                                                // APPENDS
      case 0x90: extend(Kind::sequence, pop_marked()); break;                  // ADDITEMS
      case 's':  extend(Kind::dictionary, pop_items(2)); break;                // SETITEM
      case 'u':  extend(Kind::dictionary, pop_marked()); break;                // SETITEMS
      default:   return false;
    }
    // clang-format on
    return true;
  }

  bool run_object(uint8_t code) {
    if (code == 'c') {  // GLOBAL
      const std::string_view module = line();
      push_global(module, line());
    } else if (code == 0x93) {  // STACK_GLOBAL
      const Items names = pop_items(2);
      push_global(names[0]->text, names[1]->text);
    } else if (code == 'R') {  // REDUCE
      const Items call = pop_items(2);
      std::optional<PickleValue> result = result_of_call(*call[0], *call[1]);
      if (!result) damaged("it calls something in a way that torch.save does not");
      // A call may copy a list, and so could copy one long list many times.
      copied_ += std::ssize(result->items);
      if (copied_ > max_instructions) damaged("it repeats a list too often");
      push(*std::move(result));
    } else if (code == 'Q') {  // BINPERSID
      push({.kind = Kind::storage, .items = pop_items(1)});
    } else if (code == 'b') {  // BUILD: a state dict's `_metadata`, which holds only module versions
      pop();
      if (top()->kind != Kind::dictionary) damaged("it sets attributes on something that has none");
    } else {
      return false;
    }
    return true;
  }

  bool run_bookkeeping(uint8_t code) {
    // clang-format off
    switch (code) {
      case 0x80: check_protocol(number<uint8_t>()); break;                     // PROTO
      case 0x95: take(8); break;                                               // FRAME
      case '(':  marks_.push_back(stack_.size()); break;                       // MARK
      case '0':  pop(); break;                                                 // POP
      case '1':  pop_marked(); break;                                          // POP_MARK
      case 'q':  remember(number<uint8_t>()); break;                           // BINPUT
      case 'r':  remember(number<uint32_t>()); break;                          // LONG_BINPUT
      case 0x94: remember(memo_.size()); break;                                // MEMOIZE
      case 'h':  recall(number<uint8_t>()); break;                             // BINGET
      case 'j':  recall(number<uint32_t>()); break;                            // LONG_BINGET
      case 'd':                                                                // DICT, only in protocol 0
      case 'p':  check_protocol(0); break;                                     // PUT, likewise
      default:   return false;
    }
    // clang-format on
    return true;
  }

  using Items = std::vector<const PickleValue*>;

  [[noreturn]] void damaged(std::string_view cause) const {
    fail_in(path_, "the pickle is damaged: {}", cause);
  }

  void check_protocol(int protocol) const {
    if (protocol < 1 || protocol > 5) {
      fail_in(path_, "pickle protocol {} is not supported. Save it with torch.save's default.", protocol);
    }
  }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) damaged("it ends early");
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  template <class Number>
  Number number() {
    return load<Number>(take(sizeof(Number)));
  }

  std::string_view line() {
    const std::string_view text = take(rest_.find('\n'));
    take(1);
    return text;
  }

  void push(PickleValue value) { stack_.push_back(&values_.emplace_back(std::move(value))); }
  void push_integer(int64_t value) { push({.kind = Kind::integer, .integer = value}); }
  void push_real(uint64_t bits) { push({.kind = Kind::real, .real = std::bit_cast<double>(bits)}); }
  void push_text(Kind kind, uint64_t length) { push({.kind = kind, .text = take(length)}); }

  void push_long(std::string_view bytes) {
    if (bytes.size() > sizeof(int64_t)) return push({.kind = Kind::other});
    int64_t value = !bytes.empty() && (bytes.back() & 0x80) != 0 ? -1 : 0;
    std::ranges::copy(bytes, reinterpret_cast<char*>(&value));
    push_integer(value);
  }

  void push_decimal(std::string_view digits) {
    const std::optional<int64_t> value = parse_integer(digits.substr(0, digits.find('L')));
    const Kind kind = digits == "00" || digits == "01" ? Kind::boolean : Kind::integer;
    push({.kind = value ? kind : Kind::other, .integer = value.value_or(0)});
  }

  void push_global(std::string_view module, std::string_view name) {
    if (!is_permitted_global(module, name)) {
      fail_in(path_, "the pickle needs {}, but only tensors and plain data are allowed. Save a state_dict().",
              quote(fmt::format("{}.{}", module, name)));
    }
    push({.kind = Kind::global, .text = name});
  }

  void push_sequence(const Items& items) {
    push({.kind = Kind::sequence});
    extend(Kind::sequence, items);
  }

  void extend(Kind kind, const Items& items) {
    PickleValue& container = *top();
    if (container.kind != kind || (kind == Kind::dictionary && items.size() % 2 != 0)) {
      damaged("it adds items to something that cannot hold them");
    }
    for (const PickleValue* item : items) {
      container.items.push_back(item);
      if (item != &container) container.depth = std::max(container.depth, item->depth + 1);
    }
    if (container.depth > max_pickle_depth)
      fail_in(path_, "the pickle is nested deeper than the limit of {}", max_pickle_depth);
  }

  void require_items(size_t count) const {
    if (stack_.size() - (marks_.empty() ? 0 : marks_.back()) < count) damaged("a value is missing");
  }

  PickleValue* top() const {
    require_items(1);
    return stack_.back();
  }

  const PickleValue* pop() { return pop_items(1)[0]; }

  Items pop_items(size_t count) {
    require_items(count);
    Items items(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  Items pop_marked() {
    if (marks_.empty()) damaged("a mark is missing");
    Items items = pop_items(stack_.size() - marks_.back());
    marks_.pop_back();
    return items;
  }

  void remember(uint64_t slot) {
    // Python numbers the slots in order, and Python 2 from 1.
    if (slot > std::max<size_t>(memo_.size(), 1)) damaged("it skips a memo slot");
    if (slot >= memo_.size()) memo_.resize(slot + 1);
    memo_[slot] = top();
  }

  void recall(uint64_t slot) {
    if (slot >= memo_.size() || memo_[slot] == nullptr) damaged("it refers to a value that it never stored");
    stack_.push_back(memo_[slot]);
  }

  std::string_view rest_;
  std::deque<PickleValue>& values_;
  const std::filesystem::path& path_;
  std::vector<PickleValue*> stack_;
  std::vector<size_t> marks_;
  std::vector<PickleValue*> memo_;
  int64_t copied_ = 0;
};

}  // namespace

const PickleValue* PickleValue::find(std::string_view key) const {
  if (kind != Kind::dictionary) return nullptr;
  // From the back, since the last assignment counts.
  for (size_t end = items.size(); end > 0; end -= 2) {
    if (items[end - 2]->kind == Kind::string && items[end - 2]->text == key) return items[end - 1];
  }
  return nullptr;
}

Pickle::Pickle(std::string_view bytes, const std::filesystem::path& path) {
  Unpickler machine(bytes, values_, path);
  root_ = machine.run();
  size_ = bytes.size() - machine.unread();
}

}  // namespace grille::io
