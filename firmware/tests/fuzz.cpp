// Damaged commands, in pieces of any size and at any pace, for the sanitizers to watch.

#undef NDEBUG
#include <cassert>
#include <cstdio>
#include <random>
#include <string>

#include "../chamber/chamber.h"

namespace {

std::mt19937 generator(1);
size_t below(size_t limit) { return generator() % limit; }

const std::string kCommands[] = {
    R"({"cmd": "reinforcer", "op": 1, "duration": 0.05})",
    R"({"cmd":"sync","t":5000.25})",
    R"({"cmd":"proto","p":"rs","duration":5e-2})",
    R"({"cmd":"subject","period":0.001,"jitter":0.0005,"operanda":2,"visit":1,"seed":3})",
    R"({"cmd":"subject","operanda":2,"sensitivity":3,"bias":100,"a":"\"","b":null})",
    R"({"cmd":"subject","levers":1,"debounce":0.02})",
    R"({"cmd":"stop","pulse":"finish"})",
    R"({"cmd":"ping","id":7})",
    R"({"cmd":"report"})",
    R"({"cmd":"stop"})",
    "D 0 1",
};
const std::string kPieces[] = {"-",
                               "e999999999999",
                               "e-999",
                               "99999999999999999999",
                               "\\",
                               "\"",
                               ".",
                               std::string(1, '\0'),
                               std::string(1000, '9'),
                               R"(,"k":1)"};

std::string damaged_line() {
  std::string line = kCommands[below(std::size(kCommands))];
  for (size_t edits = below(4); edits; --edits) {
    const std::string byte(1, static_cast<char>(generator()));
    line.replace(below(line.size() + 1), below(3),
                 below(2) ? byte : kPieces[below(std::size(kPieces))]);
  }
  return line + '\n';
}

struct Bench final : chamber::Board {
  std::string input;
  uint64_t now_us = 0, rose_us[chamber::kPinCount] = {}, pulses = 0;
  bool level[chamber::kPinCount] = {};

  uint32_t clock_us() override { return static_cast<uint32_t>(now_us); }
  bool host_present() override { return below(1000); }
  bool lever_closed(uint32_t) override { return below(2); }
  size_t send(const char*, size_t size) override { return below(size + 1); }

  size_t receive(char* bytes, size_t capacity) override {
    const size_t size = input.copy(bytes, 1 + below(capacity));
    input.erase(0, size);
    return size;
  }

  void set_pin(chamber::Pin pin, bool high, uint32_t) override {
    assert(level[pin] != high);
    level[pin] = high;
    rose_us[pin] = now_us;
    pulses += high;
  }
};

}  // namespace

int main() {
  static Bench bench;
  static chamber::Chamber box(bench, "fuzz");
  for (int lines = 0; lines < 500'000; ++lines) {
    for (bench.input = damaged_line(); !bench.input.empty();) {
      bench.now_us += below(500) ? below(100'000) : below(40'000'000);
      box.poll();
      for (int pin = 0; pin < chamber::kPinCount; ++pin) {
        assert(!bench.level[pin] || bench.now_us - bench.rose_us[pin] < 30'000'000);
      }
    }
  }
  assert(bench.pulses > 10'000);
}
