// The declarations of Teensyduino that the adapter may use, and its macros that could clash.
// teensy_test.cpp defines them.
#pragma once

#include <cstddef>
#include <cstdint>

#define HIGH 1
#define LOW 0
#define INPUT 0
#define OUTPUT 1
#define INPUT_PULLUP 2
#define bit(b) (1UL << (b))
#define word(...) makeWord(__VA_ARGS__)
#define cli() __disable_irq()
#define sei() __enable_irq()

extern "C" {
void setup(void);
void loop(void);
void pinMode(uint8_t pin, uint8_t mode);
void digitalWrite(uint8_t pin, uint8_t val);
uint8_t digitalRead(uint8_t pin);
uint32_t micros(void);
}

class usb_serial_class {
 public:
  int read();
  size_t write(const uint8_t* buffer, size_t size);
  size_t write(const char* buffer, size_t size);
  int availableForWrite();
  void send_now(void);
  uint8_t dtr(void);
  operator bool();  // Like dtr(), but false for 15 ms after each open of the port.
};

extern usb_serial_class Serial;
