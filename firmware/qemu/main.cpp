// The chamber on a bare Cortex-M7: QEMU's mps2-an500. The pins are the board's first four LEDs.
// QEMU models no input pin, so the levers come in on the second UART: each byte is the new state
// of the switches, with bit 0 for the first lever and bit 1 for the second.

#include "chamber.h"

// From mps2-an500.ld.
extern uint32_t bss_start[], bss_end[], stack_top[];
extern void (*init_start[])(), (*init_end[])();

namespace {

volatile uint32_t& reg(uintptr_t address) { return *reinterpret_cast<volatile uint32_t*>(address); }

constexpr uintptr_t kCounter = 0x40028018, kPrescale = 0x4002801C, kLeds = 0x4002F004;

class Uart {
 public:
  explicit Uart(uintptr_t base) : base_(base) {
    reg(base_ + kDivider) = 16;
    reg(base_ + kControl) = kTransmitAndReceive;
    // QEMU looks for input again only after a read of the data register.
    if (!readable()) read();
  }

  bool readable() const { return reg(base_ + kState) & kReceiveFull; }
  bool writable() const { return !(reg(base_ + kState) & kTransmitFull); }
  char read() { return static_cast<char>(reg(base_ + kData)); }
  void write(char byte) { reg(base_ + kData) = static_cast<uint8_t>(byte); }

 private:
  static constexpr uintptr_t kData = 0, kState = 4, kControl = 8, kDivider = 16;
  static constexpr uint32_t kTransmitFull = 1, kReceiveFull = 2, kTransmitAndReceive = 3;
  const uintptr_t base_;
};

class Mps2 final : public chamber::Board {
 public:
  Mps2() {
    reg(kPrescale) = 24;  // 25 MHz down to 1 MHz.
    // The wrap comes after 2 s rather than 71 minutes, so that tests cross it.
    reg(kCounter) = 0u - 2'000'000u;
  }

  uint32_t clock_us() override { return reg(kCounter); }
  bool host_present() override { return true; }  // This UART has no DTR.

  bool lever_closed(uint32_t lever) override {
    // One byte for each round of the levers, so that the core sees every state of both.
    if (lever == 0 && switches_.readable()) closed_ = static_cast<uint8_t>(switches_.read());
    return closed_ >> lever & 1;
  }

  size_t receive(char* bytes, size_t capacity) override {
    size_t size = 0;
    while (size < capacity && host_.readable()) bytes[size++] = host_.read();
    return size;
  }

  size_t send(const char* bytes, size_t size) override {
    size_t taken = 0;
    while (taken < std::min<size_t>(size, 64) && host_.writable()) host_.write(bytes[taken++]);
    return taken;
  }

  void set_pin(chamber::Pin pin, bool high, uint32_t) override {
    reg(kLeds) = high ? reg(kLeds) | 1u << pin : reg(kLeds) & ~(1u << pin);
  }

 private:
  Uart host_{0x40004000}, switches_{0x40005000};
  uint32_t closed_ = 0;
};

Mps2 board;
chamber::Chamber box(board, "qemu");

}  // namespace

// QEMU loads initialised data straight into RAM, so there is none to copy.
extern "C" [[noreturn]] void reset() {
  for (uint32_t* word = bss_start; word != bss_end; ++word) *word = 0;
  for (auto construct = init_start; construct != init_end; ++construct) (*construct)();
  for (;;) box.poll();
}

[[gnu::section(".vectors"), gnu::used]] const struct {
  uint32_t* stack;
  void (*start)();
} vectors = {stack_top, reset};
