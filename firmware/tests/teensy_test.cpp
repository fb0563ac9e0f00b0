// The Teensy adapter on a model of the board: four transmit buffers, and a write that blocks for
// 120 ms when none is free, and a bool(Serial) that dips when the port is opened. Each loop() takes
// 10 us.

#undef NDEBUG
#include <algorithm>
#include <cassert>
#include <cstdio>
#include <string>
#include <vector>

#include <Arduino.h>

namespace {

uint64_t now_us = (uint64_t{1} << 32) - 320'000;  // The first pulse spans the wrap.
std::string to_board, to_host, unsent;
std::vector<std::string> in_flight;
bool host_reads = true, dtr_high = true, level[6], grounded[8];
uint8_t modes[8];
uint64_t rose_us[6], opened_us = 0;
std::vector<uint64_t> widths_us[6];

void run(uint64_t time_us, const std::string& input = "") {
  to_board += input;
  for (const uint64_t end_us = now_us + time_us; now_us < end_us; now_us += 10) {
    loop();
    assert(unsent.empty());  // Nothing is left to the 75 us timer.
    if (!host_reads) continue;
    for (const std::string& buffer : in_flight) to_host += buffer;
    in_flight.clear();
  }
}

std::string feed(const char* seconds, const char* op = "0") {
  return std::string(R"({"cmd": "reinforcer", "op": )") + op + R"(, "duration": )" + seconds +
         "}\n";
}

void a_response_is_fed_across_the_wrap() {
  run(302'000, "{\"cmd\":\"sync\",\"t\":10}\n");
  run(300'000, feed("0.05"));
  run(100, "{\"cmd\":\"report\"}\n");
  assert(to_host ==
         "{\"op\":0,\"ts\":10.300000,\"kind\":\"response\",\"seq\":0}\n"
         "{\"op\":0,\"ts\":10.600000,\"kind\":\"response\",\"seq\":1}\n"
         "{\"kind\":\"report\",\"n\":1,\"lat_us\":[2000]}\n");
  assert(widths_us[2] == std::vector<uint64_t>{50'000} && widths_us[3][0] == 1000);
}

void a_host_that_stops_reading_stretches_no_pulse_and_tears_no_line() {
  to_host.clear();
  host_reads = false;
  run(2'000'000, "{\"cmd\":\"subject\",\"period\":0.001}\n{\"cmd\":\"sync\",\"t\":0}\n");
  run(100'000, feed("0.02") + "{\"cmd\":\"report\"}\n");
  assert(widths_us[2].back() == 20'000);
  host_reads = true;
  run(10'000);
  long last_seq = -1, gaps = 0;
  for (size_t at = to_host.find('\n') + 1; at < to_host.size(); at = to_host.find('\n', at) + 1) {
    long seq;
    char end;
    const std::string line = to_host.substr(at, 80);
    if (line.rfind(R"({"kind":"report","n":1,)", 0) == 0) continue;
    const char* response = R"({"op":0,"ts":%*f,"kind":"response","seq":%ld}%c)";
    assert(std::sscanf(line.c_str(), response, &seq, &end) == 2 && end == '\n');
    gaps += seq != last_seq + 1;
    last_seq = seq;
  }
  assert(gaps == 1 && last_seq > 2000);
}

void a_flood_of_input_stretches_no_pulse() {
  run(5000, feed("0.001") + std::string(30'000, 'x') + "\n");
  assert(widths_us[2].back() == 1000);
}

void a_second_open_of_the_port_changes_nothing() {
  run(1000, "{\"cmd\":\"sync\",\"t\":0}\n" + feed("0.1"));
  to_host.clear();
  opened_us = now_us;
  assert(!Serial);
  run(310'000);
  assert(widths_us[2].back() == 100'000);
  assert(to_host == "{\"op\":0,\"ts\":0.300000,\"kind\":\"response\",\"seq\":0}\n");
}

void a_bouncing_switch_gives_one_response_a_press() {
  run(1000, "{\"cmd\":\"subject\",\"levers\":1}\n{\"cmd\":\"sync\",\"t\":0}\n");
  to_host.clear();
  for (int pin : {7, 7, 6, 6}) {  // Down, up, down, up: five changes each, in 4 ms.
    for (int change = 0; change < 5; ++change) {
      grounded[pin] = !grounded[pin];
      run(1000);
    }
    run(195'000);
  }
  assert(to_host ==
         "{\"op\":1,\"ts\":0.001000,\"kind\":\"response\",\"seq\":0}\n"
         "{\"op\":0,\"ts\":0.401000,\"kind\":\"response\",\"seq\":1}\n");
  assert(widths_us[5] == std::vector<uint64_t>{1000});
}

void losing_the_host_ends_both_pulses_and_the_session() {
  run(1000, "{\"cmd\":\"subject\",\"operanda\":2}\n{\"cmd\":\"sync\"}\n");
  run(1000, feed("20") + feed("20", "1"));
  assert(level[2] && level[4]);
  dtr_high = false;
  to_host.clear();
  run(10, std::string(500, '\n') + feed("20"));
  assert(!level[2] && !level[4]);
  run(1'000'000);
  assert(!level[2] && to_host.empty());
}

void a_host_that_never_raises_dtr_is_served() {
  run(10'000, feed("0.005"));
  assert(widths_us[2].back() == 5000);
}

}  // namespace

usb_serial_class Serial;

uint32_t micros() { return static_cast<uint32_t>(now_us); }
void pinMode(uint8_t pin, uint8_t mode) { modes[pin] = mode; }

uint8_t digitalRead(uint8_t pin) {
  assert(modes[pin] == INPUT_PULLUP);
  return grounded[pin] ? LOW : HIGH;
}

void digitalWrite(uint8_t pin, uint8_t value) {
  assert(modes[pin] == OUTPUT);
  if (value && !level[pin]) rose_us[pin] = now_us;
  if (!value && level[pin]) widths_us[pin].push_back(now_us - rose_us[pin]);
  level[pin] = value;
}

uint8_t usb_serial_class::dtr() { return dtr_high; }
usb_serial_class::operator bool() { return dtr_high && now_us - opened_us >= 15'000; }

int usb_serial_class::read() {
  if (to_board.empty()) return -1;
  const auto c = static_cast<unsigned char>(to_board[0]);
  to_board.erase(0, 1);
  return c;
}

int usb_serial_class::availableForWrite() {
  return 2048 * std::max(0, 3 - static_cast<int>(in_flight.size()));
}

size_t usb_serial_class::write(const char* buffer, size_t size) {
  for (size_t i = 0; i < size; ++i) {
    if (in_flight.size() == 4) return now_us += 120'000, i;
    unsent += buffer[i];
    if (unsent.size() == 2048) send_now();
  }
  return size;
}

void usb_serial_class::send_now() {
  if (!unsent.empty()) in_flight.push_back(unsent);
  unsent.clear();
}

int main() {
  setup();
  a_response_is_fed_across_the_wrap();
  a_host_that_stops_reading_stretches_no_pulse_and_tears_no_line();
  a_flood_of_input_stretches_no_pulse();
  a_second_open_of_the_port_changes_nothing();
  a_bouncing_switch_gives_one_response_a_press();
  losing_the_host_ends_both_pulses_and_the_session();
  a_host_that_never_raises_dtr_is_served();
}
