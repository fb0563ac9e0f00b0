// The operant chamber. docs/serial-protocol.md describes what it says and hears.
#pragma once

#include <algorithm>

#include "board.h"
#include "command.h"
#include "lever.h"
#include "outbox.h"
#include "subject.h"

namespace chamber {

constexpr uint64_t kMaxFeederUs = 30'000'000;
constexpr uint32_t kMarkerUs = 1000;
constexpr uint32_t kLogCapacity = 2000;
constexpr uint64_t kNever = UINT64_MAX;

class Chamber {
 public:
  Chamber(Board& board, const char* board_name) : board_(board), board_name_(board_name) {}

  // Does what is due and never waits. Call it again within idle_us(), when bytes arrive, and when
  // a switch changes.
  void poll() {
    char bytes[128];  // A flood of input must not keep the pulses waiting.
    const size_t size = board_.receive(bytes, sizeof bytes);
    read_clock();
    for (size_t i = 0; i < size; ++i) {
      if (const auto line = lines_.push(bytes[i])) obey(Command(*line));
    }
    // Only the change counts, so a host that never raises DTR still works.
    const bool present = board_.host_present();
    if (host_was_present_ && !present) lose_host();
    host_was_present_ = present;
    read_levers();
    if (now_us_ >= response_due_us()) simulate_response();
    out_.flush(board_);
  }

  // At most a second, so that no wrap of the board's clock goes unseen.
  uint32_t idle_us() const {
    uint64_t due_us = std::min(response_due_us(), now_us_ + 1'000'000);
    for (const Pulse& pulse : pulses_) due_us = std::min(due_us, pulse.end_us);
    return due_us > now_us_ ? static_cast<uint32_t>(due_us - now_us_) : 0;
  }

  bool has_output() const { return out_.pending(); }

  // The time from `sync` to the last poll, while a session runs.
  std::optional<uint64_t> session_us() const {
    return running_ ? std::optional(now_us_ - synced_us_) : std::nullopt;
  }

 private:
  struct Pulse {
    uint64_t start_us = 0, end_us = kNever;
    bool high() const { return end_us != kNever; }
  };

  // Extends the clock to 64 bits, and ends the pulses that are over, earliest first.
  void read_clock() {
    now_us_ += static_cast<uint32_t>(board_.clock_us() - static_cast<uint32_t>(now_us_));
    for (;;) {
      Pulse* first = std::min_element(pulses_, pulses_ + kPinCount,
                                      [](auto& a, auto& b) { return a.end_us < b.end_us; });
      if (first->end_us > now_us_) return;
      const auto late_us = static_cast<uint32_t>(now_us_ - first->end_us);
      board_.set_pin(static_cast<Pin>(first - pulses_), false, late_us);
      first->end_us = kNever;
    }
  }

  // A pulse in progress takes the new width from now, but never outlasts the maximum.
  void pulse(Pin pin, uint64_t width_us) {
    Pulse& pulse = pulses_[pin];
    if (!pulse.high()) {
      if (width_us == 0) return;
      board_.set_pin(pin, true, 0);
      pulse.start_us = now_us_;
    }
    pulse.end_us = std::min(now_us_ + width_us, pulse.start_us + kMaxFeederUs);
  }

  bool feeding() const { return pulses_[kFeeder0].high() || pulses_[kFeeder1].high(); }
  uint64_t response_due_us() const { return feeding() ? kNever : next_response_us_; }
  Seconds timestamp() const { return {origin_us_ + static_cast<int64_t>(now_us_ - synced_us_)}; }

  // Also between sessions, so that a lever held down at the start is no response.
  void read_levers() {
    const Traits& traits = subject_.traits();
    for (uint32_t lever = 0; lever < kLeverCount; ++lever) {
      const bool closed = board_.lever_closed(lever);
      if (!levers_[lever].pressed(closed, now_us_, traits.debounce_us) || !running_) continue;
      if (traits.levers) {
        respond(lever, kMarkerUs);
      } else {
        // Never mixed with the simulated subject's responses, but the host should know.
        out_ << "{\"kind\":\"ignored_press\",\"op\":" << lever << ",\"ts\":" << timestamp() << "}\n";
      }
    }
  }

  void simulate_response() {
    const uint32_t operandum = subject_.respond(), gap_us = subject_.next_gap_us();
    respond(operandum, std::min(kMarkerUs, gap_us / 2));
    next_response_us_ = now_us_ + gap_us;
  }

  void respond(uint32_t operandum, uint32_t marker_us) {
    pulse(operandum ? kMarker1 : kMarker0, marker_us);
    if (text_format_) {
      out_ << "R " << operandum << "\n";
    } else {
      out_ << "{\"op\":" << operandum << ",\"ts\":" << timestamp()
           << ",\"kind\":\"response\",\"seq\":" << responses_ << "}\n";
    }
    ++responses_;
    unanswered_since_us_ = now_us_;
  }

  void obey(const Command& command) {
    read_clock();
    const std::string_view name = command.name();
    if (name == "reinforcer") {
      feed(command, duration_us(command, 500'000));
    } else if (name == "D") {
      feed(command, text_duration_us_);
    } else if (name == "sync") {
      sync(command.number("t").value_or(-kUnit));
    } else if (name == "stop") {
      stop();
      if (command.text("pulse") != "finish") end_feeding();
    } else if (name == "report") {
      report();
    } else if (name == "proto") {
      text_format_ = command.text("p") == "rs";
      text_duration_us_ = duration_us(command, text_duration_us_);
    } else if (name == "identify") {
      out_ << "{\"kind\":\"identity\",\"firmware\":\"contingency\",\"protocol\":1,\"board\":\""
           << board_name_ << "\"}\n";
    } else if (name == "ping") {
      const auto id = std::max<int64_t>(command.number("id").value_or(0), 0) / kUnit;
      out_ << "{\"kind\":\"pong\",\"id\":" << static_cast<uint64_t>(id) << ",\"ts\":" << timestamp()
           << ",\"responses\":" << responses_ << ",\"reinforcers\":" << reinforcers_
           << ",\"feeding\":" << (feeding() ? "true" : "false")
           << (running_ ? "" : ",\"stopped\":true") << "}\n";
    } else if (name == "subject") {
      const auto traits = Traits::from(command);
      next_traits_ = traits.value_or(Traits{});
      // Firmware without levers accepts any unknown field, so the host needs this confirmed.
      out_ << "{\"kind\":\"subject\",\"ok\":" << (traits ? "true" : "false")
           << (next_traits_.levers ? ",\"levers\":true" : "") << "}\n";
    }
  }

  static uint64_t duration_us(const Command& command, uint64_t fallback_us) {
    if (!command.has("duration")) return fallback_us;
    const int64_t duration = command.number("duration").value_or(0);
    return duration < 0 ? fallback_us : static_cast<uint64_t>(duration / 1000);
  }

  void feed(const Command& command, uint64_t width_us) {
    // With one operandum every command means the one feeder, as hosts of the original expect.
    const bool second = subject_.traits().operanda == 2 && command.number("op") == kUnit;
    pulse(second ? kFeeder1 : kFeeder0, width_us);
    subject_.reinforced(second);
    ++reinforcers_;
    if (unanswered_since_us_ == kNever) return;
    const uint64_t latency_us = std::min<uint64_t>(now_us_ - unanswered_since_us_, UINT32_MAX);
    if (answered_ < kLogCapacity) latencies_us_[answered_] = static_cast<uint32_t>(latency_us);
    ++answered_;
    unanswered_since_us_ = kNever;
  }

  // Traits last for one session, so a host that knows nothing of them meets the default subject.
  void sync(int64_t origin) {
    origin_us_ = (origin / 500 + (origin < 0 ? -1 : 1)) / 2;  // To the nearest microsecond.
    synced_us_ = now_us_;
    responses_ = reinforcers_ = answered_ = 0;
    unanswered_since_us_ = kNever;
    subject_ = Subject(next_traits_);
    next_traits_ = {};
    running_ = true;
    next_response_us_ = subject_.traits().levers ? kNever : now_us_ + subject_.next_gap_us();
  }

  void stop() {
    running_ = false;
    next_response_us_ = kNever;
    next_traits_ = {};
  }

  void end_feeding() {
    pulse(kFeeder0, 0);
    pulse(kFeeder1, 0);
    read_clock();
  }

  void report() {
    const uint64_t kept = std::min<uint64_t>(answered_, kLogCapacity);
    out_ << "{\"kind\":\"report\",\"n\":" << kept << ",\"lat_us\":[";
    for (size_t i = 0; i < kept; ++i) out_ << (i ? "," : "") << latencies_us_[i];
    out_ << "]";
    if (answered_ > kept) out_ << ",\"dropped\":" << answered_ - kept;
    out_ << "}\n";
  }

  // The latency log stays: a host may close the port and open it again for the report.
  void lose_host() {
    stop();
    // What the host left unread must not start a feeder now.
    for (char unread[128]; board_.receive(unread, sizeof unread);) continue;
    lines_.clear();
    out_.clear();
    end_feeding();
  }

  Board& board_;
  const char* board_name_;
  LineReader lines_;
  Outbox out_;
  Subject subject_;
  Traits next_traits_;
  Lever levers_[kLeverCount];
  Pulse pulses_[kPinCount];
  uint64_t now_us_ = 0, synced_us_ = 0, next_response_us_ = kNever, unanswered_since_us_ = kNever;
  int64_t origin_us_ = 0;
  uint64_t responses_ = 0, reinforcers_ = 0, answered_ = 0, text_duration_us_ = 50'000;
  uint32_t latencies_us_[kLogCapacity];
  bool running_ = false, text_format_ = false, host_was_present_ = false;
};

}  // namespace chamber
