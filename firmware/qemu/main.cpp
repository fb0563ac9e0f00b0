// The chamber on a bare Cortex-M7: QEMU's mps2-an500. The pins are the board's first four LEDs.

#include "chamber.h"

// From mps2-an500.ld.
extern uint32_t bss_start[], bss_end[], stack_top[];
extern void (*init_start[])(), (*init_end[])();

namespace {

volatile uint32_t& reg(uintptr_t address) { return *reinterpret_cast<volatile uint32_t*>(address); }

constexpr uintptr_t kUartData = 0x40004000, kUartState = 0x40004004, kUartControl = 0x40004008,
                    kUartDivider = 0x40004010, kCounter = 0x40028018, kPrescale = 0x4002801C,
                    kLeds = 0x4002F004;
constexpr uint32_t kTransmitFull = 1, kReceiveFull = 2, kTransmitAndReceive = 3;

class Mps2 final : public chamber::Board {
 public:
  Mps2() {
    reg(kUartDivider) = 16;
    reg(kUartControl) = kTransmitAndReceive;
    // QEMU looks for input again only after a read of this register.
    [[maybe_unused]] const uint32_t nothing = reg(kUartState) & kReceiveFull ? 0 : reg(kUartData);
    reg(kPrescale) = 24;  // 25 MHz down to 1 MHz.
    // The wrap comes after 2 s rather than 71 minutes, so that tests cross it.
    reg(kCounter) = 0u - 2'000'000u;
  }

  uint32_t clock_us() override { return reg(kCounter); }
  bool host_present() override { return true; }  // This UART has no DTR.

  size_t receive(char* bytes, size_t capacity) override {
    size_t size = 0;
    while (size < capacity && (reg(kUartState) & kReceiveFull)) {
      bytes[size++] = static_cast<char>(reg(kUartData));
    }
    return size;
  }

  size_t send(const char* bytes, size_t size) override {
    size_t taken = 0;
    while (taken < std::min<size_t>(size, 64) && !(reg(kUartState) & kTransmitFull)) {
      reg(kUartData) = static_cast<uint8_t>(bytes[taken++]);
    }
    return taken;
  }

  void set_pin(chamber::Pin pin, bool high, uint32_t) override {
    reg(kLeds) = high ? reg(kLeds) | 1u << pin : reg(kLeds) & ~(1u << pin);
  }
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
