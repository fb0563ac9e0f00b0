// The virtual chamber's pins as a VCD file, with sigrok's channel names.
#pragma once

#include <cinttypes>
#include <cstdio>

#include "../chamber/board.h"

class Recorder {
 public:
  bool open(const char* path) {
    if (!(file_ = std::fopen(path, "wb"))) return false;
    std::fputs(
        "$version contingency virtual chamber $end\n"
        "$comment Acquisition with 4/4 channels at 1 MHz $end\n$timescale 1 us $end\n"
        "$scope module chamber $end\n$var wire 1 a D0 $end\n$var wire 1 b D1 $end\n"
        "$var wire 1 c D2 $end\n$var wire 1 d D3 $end\n$upscope $end\n"
        "$enddefinitions $end\n#0 0a 0b 0c 0d",
        file_);
    return true;
  }

  void edge(uint64_t time_us, chamber::Pin pin, bool high) {
    if (!file_) return;
    // A fall and a rise in the same microsecond would read as no edge at all.
    if (time_us <= last_us_ && (changed_ >> pin & 1)) time_us = last_us_ + 1;
    if (time_us > last_us_) {
      std::fprintf(file_, "\n#%" PRIu64, last_us_ = time_us);
      changed_ = 0;
    }
    changed_ |= 1u << pin;
    std::fprintf(file_, " %d%c", high, 'a' + pin);
  }

  // False if anything could not be written.
  bool close(uint64_t time_us) {
    if (!file_) return true;
    std::fprintf(file_, "\n#%" PRIu64 "\n", (time_us > last_us_ ? time_us : last_us_) + 1);
    const bool failed = std::ferror(file_);
    return std::fclose(file_) == 0 && !failed;
  }

 private:
  std::FILE* file_ = nullptr;
  uint64_t last_us_ = 0;
  unsigned changed_ = 0xF;
};
