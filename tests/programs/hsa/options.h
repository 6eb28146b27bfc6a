// A scenario's options: `--name value`, or `--name` alone.
#pragma once

#include <set>
#include <sstream>
#include <vector>

#include "../printed.h"

inline std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

inline uint64_t parse_number(const std::string& text) {
  char* end;
  uint64_t value = std::strtoull(text.c_str(), &end, 10);
  if (text.empty() || *end) fail(json_string(text) + " is not a number");
  return value;
}

class Options {
 public:
  // `usage` names the options that there are.
  Options(std::vector<std::string> words, const std::string& usage) {
    std::set<std::string> known;
    for (const std::string& word : split(usage, ' ')) known.insert(word);
    auto is_name = [](const std::string& word) { return word.rfind("--", 0) == 0; };
    for (size_t i = 0; i < words.size(); i++) {
      const std::string& name = words[i];
      if (!is_name(name) || !known.count(name)) fail("unexpected " + name + "; the options are " + usage);
      given_[name].push_back(i + 1 < words.size() && !is_name(words[i + 1]) ? words[++i] : "");
    }
  }

  bool has(const std::string& name) const { return given_.count(name); }
  std::vector<std::string> all(const std::string& name) const {
    return has(name) ? given_.at(name) : std::vector<std::string>{};
  }
  std::string text(const std::string& name) const { return has(name) ? given_.at(name).back() : ""; }
  uint64_t number(const std::string& name, uint64_t otherwise) const {
    return has(name) ? parse_number(text(name)) : otherwise;
  }

 private:
  std::map<std::string, std::vector<std::string>> given_;
};
