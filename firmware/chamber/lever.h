// A lever's switch, debounced.
#pragma once

#include <cstdint>

namespace chamber {

// A press counts at its first contact, so that debouncing adds nothing to its time. The contacts
// then chatter, on closing and on release, but never stay open for as long as the debounce time.
class Lever {
 public:
  // Takes the switch's state. True if this is a new press.
  bool pressed(bool closed, uint64_t now_us, uint32_t debounce_us) {
    if (closed == closed_) return false;
    closed_ = closed;
    if (closed) return !released_before_ || now_us - opened_us_ >= debounce_us;
    released_before_ = true;
    opened_us_ = now_us;
    return false;
  }

 private:
  uint64_t opened_us_ = 0;
  bool closed_ = false, released_before_ = false;
};

}  // namespace chamber
