// What the chamber needs from the machine it runs on. No call may wait.
#pragma once

#include <cstddef>
#include <cstdint>

namespace chamber {

// In the order of the analyzer's channels, D0 to D3.
enum Pin : uint8_t { kFeeder0, kMarker0, kFeeder1, kMarker1, kPinCount };

constexpr uint32_t kLeverCount = 2;

class Board {
 public:
  // Free-running; may wrap at 2^32.
  virtual uint32_t clock_us() = 0;
  // Both give the number of bytes moved, which may be 0.
  virtual size_t receive(char* bytes, size_t capacity) = 0;
  virtual size_t send(const char* bytes, size_t size) = 0;
  virtual bool host_present() = 0;
  // The switch as it is now, bounce and all.
  virtual bool lever_closed(uint32_t lever) = 0;
  // `late_us` is how long ago the edge was due, for a board that records pins instead of
  // driving them.
  virtual void set_pin(Pin pin, bool high, uint32_t late_us) = 0;

 protected:
  ~Board() = default;
};

}  // namespace chamber
