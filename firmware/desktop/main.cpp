// The virtual chamber: chamber [--socket | --simulated-clock] [--vcd FILE] [--switches FILE]
// It prints the name of its port, and runs until its standard input closes or it is interrupted.

#include <atomic>
#include <chrono>
#include <csignal>
#include <iostream>
#include <memory>
#include <thread>

#include "../chamber/chamber.h"
#include "ports.h"
#include "recorder.h"
#include "switches.h"

#ifdef __linux__
#include <sys/prctl.h>
#endif

namespace {

Recorder recorder;
Switches switches;

class VirtualBoard : public chamber::Board {
 public:
  uint64_t now_us = 0;

  // The wrap comes after a second rather than 71 minutes, so that every session crosses it.
  uint32_t clock_us() override { return static_cast<uint32_t>(now_us - 1'000'000); }

  bool lever_closed(uint32_t lever) override { return switches.closed(lever); }

  // Polls, then once more for each change of a switch that has come due. The clock never passes
  // such a change, so the core sees each at its own time, however late this process runs.
  void poll(chamber::Chamber& box) {
    for (;;) {
      box.poll();
      const auto session_us = box.session_us();
      switches.follow_session(session_us ? now_us - *session_us : chamber::kNever);
      if (now_us < switches.next_change_us()) return;
      switches.apply_next_change();
      changing_switch_ = true;
      box.poll();
      changing_switch_ = false;
    }
  }

  uint32_t idle_us(const chamber::Chamber& box) const {
    const uint64_t until_change_us = switches.next_change_us() - now_us;
    return static_cast<uint32_t>(std::min<uint64_t>(box.idle_us(), until_change_us));
  }

  // A board is never descheduled, so a pulse is recorded as ending when it was due.
  void set_pin(chamber::Pin pin, bool high, uint32_t late_us) override {
    recorder.edge(now_us - late_us, pin, high);
  }

 protected:
  ~VirtualBoard() = default;
  bool changing_switch_ = false;  // Time stands still meanwhile.
};

class RealTimeBoard final : public VirtualBoard {
 public:
  explicit RealTimeBoard(Port& port) : port_(port) {}
  size_t send(const char* bytes, size_t size) override { return port_.send(bytes, size); }
  bool host_present() override { return port_.connected() && !quitting; }

  size_t receive(char* bytes, size_t capacity) override {
    if (changing_switch_) return 0;
    if (held_.empty()) held_.assign(bytes, port_.receive(bytes, capacity));
    // While the clock waits at an overdue switch, a command would be obeyed before it was sent.
    if (host_present() && elapsed_us() >= switches.next_change_us()) return 0;
    const size_t size = held_.copy(bytes, capacity);
    held_.erase(0, size);
    return size;
  }

  uint32_t clock_us() override {
    const uint64_t reached_us = std::min(elapsed_us(), switches.next_change_us());
    if (!changing_switch_) now_us = std::max(now_us, reached_us);
    return VirtualBoard::clock_us();
  }

  static inline std::atomic<bool> quitting{false};

 private:
  uint64_t elapsed_us() const {
    const auto elapsed = std::chrono::steady_clock::now() - start_;
    return static_cast<uint64_t>(elapsed / std::chrono::microseconds(1));
  }

  Port& port_;
  std::string held_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

class SimulatedBoard final : public VirtualBoard {
 public:
  std::string input, output;
  bool host_present() override { return true; }

  size_t receive(char* bytes, size_t capacity) override {
    const size_t size = input.copy(bytes, capacity);
    input.erase(0, size);
    return size;
  }

  size_t send(const char* bytes, size_t size) override {
    output.append(bytes, size);
    return size;
  }
};

// Gives the time at which it ended, as does run_simulated.
uint64_t run_in_real_time(Port& port) {
#ifdef __linux__
  prctl(PR_SET_TIMERSLACK, 1);  // By default each wait runs 50 us over.
#endif
  // Standard input also closes when the parent is killed, so no chamber is left behind.
  std::thread([] {
    while (std::getchar() != EOF) continue;
    RealTimeBoard::quitting = true;
  }).detach();
  // Dying at once would lose the recording's buffer.
  for (int number : {SIGINT, SIGTERM}) {
    std::signal(number, [](int) { RealTimeBoard::quitting = true; });
  }
  RealTimeBoard board(port);
  chamber::Chamber box(board, "desktop");
  for (board.poll(box); !RealTimeBoard::quitting; board.poll(box)) {
    port.wait(board.idle_us(box), box.has_output());
  }
  box.poll();  // Sees the host gone, and lowers the feeders.
  return board.now_us;
}

// The serial line is standard input and output, and time passes only on request. "@N" runs for N
// microseconds, or until the chamber has spoken; its lines follow, then "@" and the time.
uint64_t run_simulated() {
  SimulatedBoard board;
  chamber::Chamber box(board, "desktop");
  std::ios::sync_with_stdio(false);
  for (std::string line; std::getline(std::cin, line);) {
    if (line.empty() || line[0] != '@') {
      board.input += line + '\n';
      continue;
    }
    const uint64_t until_us = board.now_us + std::strtoull(line.c_str() + 1, nullptr, 10);
    do board.poll(box);
    while (!board.input.empty());
    while (board.output.empty() && board.now_us < until_us) {
      board.now_us = std::min(until_us, board.now_us + board.idle_us(box));
      board.poll(box);
    }
    std::cout << board.output << '@' << board.now_us << std::endl;
    board.output.clear();
  }
  return board.now_us;
}

int fail(const char* message) {
  std::perror(message);
  return 2;
}

}  // namespace

int main(int argc, char** argv) {
#ifndef _WIN32
  std::signal(SIGPIPE, SIG_IGN);
#endif
  std::unique_ptr<Port> port = std::make_unique<DefaultPort>();
  for (int i = 1; i < argc; ++i) {
    const std::string_view option = argv[i];
    if (option == "--socket") {
      port = std::make_unique<Loopback>();
    } else if (option == "--simulated-clock") {
      port.reset();
    } else if (option == "--vcd" && i + 1 < argc) {
      if (!recorder.open(argv[++i])) return fail("cannot write the VCD file");
    } else if (option == "--switches" && i + 1 < argc) {
      if (const std::string fault = switches.load(argv[++i]); !fault.empty()) {
        std::cerr << fault << '\n';
        return 2;
      }
    } else {
      std::cerr << "usage: chamber [--socket | --simulated-clock] [--vcd FILE] [--switches FILE]\n";
      return 2;
    }
  }
  const std::string name = port ? port->open() : "stdio";
  if (name.empty()) return fail("cannot open a port");
  std::cout << name << std::endl;
  const uint64_t end_us = port ? run_in_real_time(*port) : run_simulated();
  // An ordinary exit could wait for the thread that is reading standard input.
  std::_Exit(recorder.close(end_us) ? 0 : fail("cannot write the VCD file"));
}
