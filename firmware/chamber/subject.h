// Who responds in a session, and the simulated subject: when it responds, and on which operandum.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

#include "command.h"

namespace chamber {

struct Traits {
  bool levers = false;  // A real subject works the levers, and the simulated one rests.
  uint32_t debounce_us = 10'000;
  uint32_t period_us = 300'000;
  uint32_t jitter_us = 0;  // Each gap is the period plus or minus up to this, uniformly.
  uint32_t operanda = 1;
  uint32_t visit = 10;  // The fewest responses before a changeover.
  uint32_t seed = 0;
  double sensitivity = 1, bias = 1;

  // Nothing if a value is not a number in its range. Absent ones keep their defaults.
  static std::optional<Traits> from(const Command& command) {
    constexpr int64_t kMicro = kUnit / 1'000'000, kShortestGapUs = 200, kLongest = 600 * kUnit;
    Traits traits;
    auto read = [&](const char* key, auto& value, int64_t low, int64_t high, auto per_unit) {
      const auto number = command.number(key);
      if (!number || *number < low || *number > high) return !command.has(key);
      using Value = std::remove_reference_t<decltype(value)>;
      value = static_cast<Value>(static_cast<decltype(per_unit)>(*number) / per_unit);
      return true;
    };
    const bool valid = read("levers", traits.levers, 0, kUnit, kUnit) &&
                       read("debounce", traits.debounce_us, 0, kUnit, kMicro) &&
                       read("period", traits.period_us, 0, kLongest, kMicro) &&
                       read("jitter", traits.jitter_us, 0, kLongest, kMicro) &&
                       read("operanda", traits.operanda, kUnit, 2 * kUnit, kUnit) &&
                       read("visit", traits.visit, kUnit, 10'000'000 * kUnit, kUnit) &&
                       read("seed", traits.seed, 0, UINT32_MAX * kUnit, kUnit) &&
                       read("sensitivity", traits.sensitivity, 0, 3 * kUnit, 1e9) &&
                       read("bias", traits.bias, kUnit / 100, 100 * kUnit, 1e9);
    if (!valid || traits.period_us < traits.jitter_us + kShortestGapUs) return {};
    return traits;
  }
};

class Subject {
 public:
  explicit Subject(const Traits& traits = {})
      : traits_(traits), random_(traits.seed), visit_left_(traits.visit) {}

  const Traits& traits() const { return traits_; }
  void reinforced(uint32_t operandum) { ++reinforcers_[operandum]; }

  uint32_t next_gap_us() {
    // Knuth's MMIX generator; its high bits are the good ones.
    random_ = random_ * 6364136223846793005u + 1442695040888963407u;
    const uint64_t spread = (random_ >> 32) * (2 * uint64_t{traits_.jitter_us} + 1) >> 32;
    return traits_.period_us - traits_.jitter_us + static_cast<uint32_t>(spread);
  }

  // Gives the operandum.
  uint32_t respond() {
    if (traits_.operanda == 2 && visit_left_-- == 0) change_over();
    ++responses_[here_];
    return here_;
  }

 private:
  // Each visit outlasts the changeover delay, and is long enough to bring the session's totals
  // to B1/B2 = b ((R1 + 1)/(R2 + 1))^a. A coin for each response would sit in the delay instead.
  void change_over() {
    here_ = 1 - here_;
    const double obtained = (reinforcers_[0] + 1) / (reinforcers_[1] + 1);
    const double ratio = traits_.bias * std::pow(obtained, traits_.sensitivity);
    const double wanted = here_ == 0 ? responses_[1] * ratio : responses_[0] / ratio;
    // Without a limit, and with a above 1, an early lead would feed on itself.
    const double longest = 100.0 * traits_.visit;
    const double length =
        std::clamp<double>(wanted - responses_[here_] + 0.5, traits_.visit, longest);
    visit_left_ = static_cast<uint32_t>(length) - 1;
  }

  Traits traits_;
  uint64_t random_;
  uint32_t visit_left_, here_ = 0;
  double responses_[2] = {}, reinforcers_[2] = {};
};

}  // namespace chamber
