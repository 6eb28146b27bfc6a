// What a test program prints: one line of JSON, with the kernels it launched and what it found.
#pragma once

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <tuple>

using Size = std::array<uint32_t, 3>;

// Ends the program at once, since the runtime's exit handlers may wait for a GPU that is stuck.
[[noreturn]] inline void fail(const std::string& message) {
  std::fprintf(stderr, "failed: %s\n", message.c_str());
  std::_Exit(1);
}

inline void require(bool condition, const char* what) {
  if (!condition) fail(what);
}

// A byte outside printable ASCII becomes the code point of that number, so that any name is valid.
inline std::string json_string(const std::string& text) {
  std::string out = "\"";
  for (unsigned char byte : text) {
    char escape[8];
    std::snprintf(escape, sizeof escape, "\\u%04x", byte);
    bool plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
    out += plain ? std::string(1, byte) : escape;
  }
  return out + '"';
}

class Printed {
 public:
  // The grid is in work-items.
  void launched(const std::string& kernel, unsigned gpu, Size grid, Size workgroup, uint64_t times) {
    std::lock_guard<std::mutex> hold(mutex_);
    launches_[{kernel, gpu, grid, workgroup}] += times;
  }

  void json(const std::string& key, const std::string& value) { facts_ += json_string(key) + ":" + value + ","; }
  void number(const std::string& key, uint64_t value) { json(key, std::to_string(value)); }

  void print() const {
    std::string list;
    for (const auto& [key, times] : launches_) {
      const auto& [kernel, gpu, grid, workgroup] = key;
      list += list.empty() ? "{" : ",{";
      list += "\"kernel\":" + json_string(kernel) + ",\"gpu\":" + std::to_string(gpu) + ",\"grid\":" + array(grid) +
              ",\"workgroup\":" + array(workgroup) + ",\"launches\":" + std::to_string(times) + "}";
    }
    std::printf("{%s\"launched\":[%s]}\n", facts_.c_str(), list.c_str());
    std::fflush(stdout);
  }

 private:
  static std::string array(Size size) {
    return "[" + std::to_string(size[0]) + "," + std::to_string(size[1]) + "," + std::to_string(size[2]) + "]";
  }

  std::mutex mutex_;
  std::map<std::tuple<std::string, unsigned, Size, Size>, uint64_t> launches_;
  std::string facts_;
};

inline Printed printed;
