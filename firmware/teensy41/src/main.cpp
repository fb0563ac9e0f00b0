// The chamber on a Teensy 4.1. Pins 2 to 5: feeder, marker, second feeder, second marker.
// Pins 6 and 7: the levers, each a switch to ground.

// First, so that Arduino.h's macros cannot reach into the core.
#include "chamber.h"

#include <Arduino.h>

namespace {

constexpr uint8_t kFirstPin = 2, kFirstLeverPin = 6;

class Teensy final : public chamber::Board {
 public:
  uint32_t clock_us() override { return micros(); }

  // Not bool(Serial), which is false for 15 ms whenever any program opens the port.
  bool host_present() override { return Serial.dtr() != 0; }

  bool lever_closed(uint32_t lever) override {
    return digitalRead(static_cast<uint8_t>(kFirstLeverPin + lever)) == LOW;
  }

  size_t receive(char* bytes, size_t capacity) override {
    size_t size = 0;
    for (int c; size < capacity && (c = Serial.read()) >= 0;) bytes[size++] = static_cast<char>(c);
    return size;
  }

  size_t send(const char* bytes, size_t size) override {
    // Writing more than there is room for would block for 120 ms, and stretch a pulse.
    const auto room = static_cast<size_t>(Serial.availableForWrite());
    if (room == 0) return 0;
    const size_t taken = Serial.write(bytes, size < room ? size : room);
    Serial.send_now();  // Otherwise a short line waits 75 us.
    return taken;
  }

  void set_pin(chamber::Pin pin, bool high, uint32_t) override {
    digitalWrite(static_cast<uint8_t>(kFirstPin + pin), high ? HIGH : LOW);
  }
};

Teensy board;
chamber::Chamber box(board, "teensy41");

}  // namespace

void setup() {
  for (uint8_t pin = kFirstPin; pin < kFirstPin + chamber::kPinCount; ++pin) {
    pinMode(pin, OUTPUT);
    digitalWrite(pin, LOW);
  }
  for (uint8_t pin = kFirstLeverPin; pin < kFirstLeverPin + chamber::kLeverCount; ++pin) {
    pinMode(pin, INPUT_PULLUP);
  }
}

void loop() { box.poll(); }
