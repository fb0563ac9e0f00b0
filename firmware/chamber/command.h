// One line from the host, checked in full before anything acts on it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace chamber {

// Numbers are whole billionths, so that a duration of 0.29 s is 290000 us and not 289999.
constexpr int64_t kUnit = 1'000'000'000;

// A JSON number in billionths: cut toward zero, and held at the ends of int64_t.
inline std::optional<int64_t> parse_number(std::string_view text) {
  size_t at = 0;
  auto accept = [&](char c) { return at < text.size() && text[at] == c && ++at; };
  auto digits = [&] {
    const size_t start = at;
    while (at < text.size() && text[at] >= '0' && text[at] <= '9') ++at;
    return std::string_view(text.data() + start, at - start);
  };
  const bool negative = accept('-');
  const std::string_view whole = digits();
  std::string_view fraction;
  if (whole.empty() || (accept('.') && (fraction = digits()).empty())) return {};
  if (whole.size() > 1 && whole[0] == '0') return {};  // 005 may be 0.05 with a byte lost.
  int exponent = 0;
  if (accept('e') || accept('E')) {
    const int sign = accept('-') ? -1 : (accept('+'), 1);
    const std::string_view power = digits();
    if (power.empty()) return {};
    for (char c : power) exponent = exponent < 200 ? exponent * 10 + (c - '0') : exponent;
    exponent *= sign;
  }
  if (at != text.size()) return {};

  int64_t value = 0;
  const int kept = static_cast<int>(whole.size()) + exponent + 9;
  for (size_t i = 0; static_cast<int>(i) < kept && value != INT64_MAX; ++i) {
    const size_t past = i - whole.size();
    const char c = i < whole.size() ? whole[i] : past < fraction.size() ? fraction[past] : '0';
    value = value > (INT64_MAX - 9) / 10 ? INT64_MAX : value * 10 + (c - '0');
  }
  return negative ? -value : value;
}

// A flat JSON object, or a `D <channel> <magnitude>` line. It points into the line.
class Command {
 public:
  explicit Command(std::string_view line) : rest_(line) {
    if (line.size() > 1 && line[0] == 'D' && line[1] == ' ') {
      rest_.remove_prefix(1);
      const std::string_view channel = word(), magnitude = word();
      fields_[count_++] = {"op", channel, false};
      if (parse_number(magnitude) && at_end()) name_ = "D";
    } else if (object() && at_end()) {
      // A JSON command that called itself "D" would pass for the text line.
      name_ = text("cmd") == "D" ? "" : text("cmd");
    }
  }

  // Empty unless the whole line is well formed.
  std::string_view name() const { return name_; }
  bool has(std::string_view key) const { return find(key) != nullptr; }

  std::string_view text(std::string_view key) const {
    const Field* field = find(key);
    return field && field->quoted ? field->value : "";
  }

  std::optional<int64_t> number(std::string_view key) const {
    const Field* field = find(key);
    return field && !field->quoted ? parse_number(field->value) : std::nullopt;
  }

 private:
  struct Field {
    std::string_view key, value;
    bool quoted;
  };
  static constexpr size_t kMaxFields = 16;

  bool object() {
    if (!accept('{')) return false;
    do {
      Field field{};
      if (count_ == kMaxFields || !string(field.key) || !accept(':') || has(field.key))
        return false;
      field.quoted = !at_end() && rest_[0] == '"';
      if (field.quoted ? !string(field.value) : !literal(field.value)) return false;
      fields_[count_++] = field;
    } while (accept(','));
    return accept('}');
  }

  bool string(std::string_view& out) {
    if (!accept('"')) return false;
    size_t size = 0;
    auto pass = [&](std::string_view any) {
      return size < rest_.size() && any.find(rest_[size]) != any.npos && ++size;
    };
    auto hex = [&] { return pass("0123456789abcdefABCDEF"); };
    while (size < rest_.size() && rest_[size] != '"') {
      const auto c = static_cast<unsigned char>(rest_[size++]);
      if (c < ' ') return false;
      if (c != '\\' || pass("\"\\/bfnrt")) continue;
      if (!(pass("u") && hex() && hex() && hex() && hex())) return false;
    }
    out = take(size);
    return accept('"');
  }

  bool literal(std::string_view& out) {
    out = word();
    return out == "true" || out == "false" || out == "null" || parse_number(out);
  }

  std::string_view word() {
    at_end();
    size_t size = 0;
    for (char c : rest_) {
      if (c <= ' ' || c > '~' || c == ',' || c == '}') break;
      ++size;
    }
    return take(size);
  }

  std::string_view take(size_t size) {
    const std::string_view taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }

  bool accept(char c) { return !at_end() && rest_[0] == c && !take(1).empty(); }

  // Passes white space.
  bool at_end() {
    while (!rest_.empty() && (rest_[0] == ' ' || rest_[0] == '\t' || rest_[0] == '\r')) take(1);
    return rest_.empty();
  }

  const Field* find(std::string_view key) const {
    for (size_t i = 0; i < count_; ++i) {
      if (fields_[i].key == key) return &fields_[i];
    }
    return nullptr;
  }

  std::string_view rest_, name_;
  Field fields_[kMaxFields]{};
  size_t count_ = 0;
};

// Gathers bytes into lines. An overlong line is dropped whole: its head could pass for a command.
class LineReader {
 public:
  // The finished line, valid until the next call.
  std::optional<std::string_view> push(char c) {
    if (c != '\n') {
      if (size_ < sizeof line_) line_[size_++] = c;
      return {};
    }
    const size_t size = size_;
    clear();
    if (size == sizeof line_) return {};
    return std::string_view(line_, size);
  }

  void clear() { size_ = 0; }

 private:
  char line_[1024];
  size_t size_ = 0;
};

}  // namespace chamber
