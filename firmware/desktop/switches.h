// The virtual chamber's levers, played from a file. Each line is a change of one switch:
// seconds since `sync`, the lever (0 or 1), and 1 for closed or 0 for open.
#pragma once

#include <cmath>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "../chamber/chamber.h"

class Switches {
 public:
  // Gives what is wrong with the file, or nothing.
  std::string load(const std::string& path) {
    std::ifstream file(path);
    if (!file) return "cannot read " + path;
    size_t number = 0;
    for (std::string line; std::getline(file, line);) {
      ++number;
      std::istringstream words(line);
      if ((words >> std::ws).eof()) continue;
      double time_s = 0;
      unsigned lever = 0;
      bool closed = false;
      const bool whole = words >> time_s >> lever >> closed && (words >> std::ws).eof();
      const bool in_range = whole && time_s >= 0 && time_s < 1e9 && lever < chamber::kLeverCount;
      const auto time_us = in_range ? static_cast<uint64_t>(std::llround(time_s * 1e6)) : 0;
      if (!in_range || (!changes_.empty() && time_us < changes_.back().time_us)) {
        return path + ", line " + std::to_string(number) +
               ": expected seconds (in rising order), the lever and 1 or 0, such as \"2.5 0 1\"";
      }
      changes_.push_back({time_us, lever, closed});
    }
    return "";
  }

  // Each session plays the file from its top. `start_us` is kNever between sessions.
  void follow_session(uint64_t start_us) {
    if (start_us == start_us_) return;
    start_us_ = start_us;
    next_ = 0;
    closed_[0] = closed_[1] = false;
  }

  uint64_t next_change_us() const {
    if (start_us_ == chamber::kNever || next_ == changes_.size()) return chamber::kNever;
    return start_us_ + changes_[next_].time_us;
  }

  void apply_next_change() {
    const Change& change = changes_[next_++];
    closed_[change.lever] = change.closed;
  }

  bool closed(uint32_t lever) const { return closed_[lever]; }

 private:
  struct Change {
    uint64_t time_us;
    unsigned lever;
    bool closed;
  };

  std::vector<Change> changes_;
  size_t next_ = 0;
  uint64_t start_us_ = chamber::kNever;
  bool closed_[chamber::kLeverCount] = {};
};
