// Lines on their way to the host. A host that stops reading loses whole lines and delays nothing.
#pragma once

#include <algorithm>
#include <string_view>

#include "board.h"

namespace chamber {

struct Seconds {
  int64_t us;
};

class Outbox {
 public:
  Outbox& operator<<(std::string_view text) {
    for (char c : text) put(c);
    return *this;
  }

  Outbox& operator<<(uint64_t number) {
    if (number >= 10) *this << number / 10;
    put(static_cast<char>('0' + number % 10));
    return *this;
  }

  // With six decimals.
  Outbox& operator<<(Seconds time) {
    const auto us = static_cast<uint64_t>(time.us < 0 ? -time.us : time.us);
    *this << (time.us < 0 ? "-" : "") << us / 1'000'000 << ".";
    for (uint64_t place = 100'000; place; place /= 10) *this << us / place % 10;
    return *this;
  }

  void flush(Board& board) {
    while (pending()) {
      const size_t start = sent_ % kCapacity;
      const size_t size = std::min<size_t>(whole_ - sent_, kCapacity - start);
      const size_t taken = board.send(bytes_ + start, size);
      sent_ += static_cast<uint32_t>(taken);
      if (taken < size) return;
    }
  }

  bool pending() const { return sent_ != whole_; }
  void clear() { sent_ = whole_; }

 private:
  // Holds the longest report (22 kB). A power of two, so that the counts below may wrap.
  static constexpr uint32_t kCapacity = 32768;

  void put(char c) {
    overflowed_ = overflowed_ || written_ - sent_ == kCapacity;
    if (!overflowed_) bytes_[written_++ % kCapacity] = c;
    if (c != '\n') return;
    whole_ = written_ = overflowed_ ? whole_ : written_;
    overflowed_ = false;
  }

  char bytes_[kCapacity];
  uint32_t sent_ = 0, whole_ = 0, written_ = 0;
  bool overflowed_ = false;
};

}  // namespace chamber
