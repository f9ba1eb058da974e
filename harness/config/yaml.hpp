#pragma once

#include <yaml-cpp/yaml.h>

#include <optional>
#include <string>
#include <vector>

#include "harness/base/files.hpp"

namespace fxr {

/// A YAML node that knows its file, so that every complaint about it can name a line.
class Yaml {
 public:
  static Yaml load(const fs::path& path);
  static Yaml parse(std::string text, const std::string& file);

  [[noreturn]] void fail(const std::string& cause) const;
  [[nodiscard]] const std::string& file() const { return file_; }
  [[nodiscard]] std::size_t line() const { return line_; }
  [[nodiscard]] const YAML::Node& node() const { return node_; }

  [[nodiscard]] bool is_map() const { return node_.IsMap(); }
  [[nodiscard]] bool is_list() const { return node_.IsSequence(); }
  [[nodiscard]] bool is_null() const { return node_.IsNull(); }

  /// These fail if the node is of another kind.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool flag() const;
  [[nodiscard]] std::int64_t integer(std::int64_t least, std::int64_t most) const;
  [[nodiscard]] std::string choice(const std::vector<std::string>& choices) const;
  /// A lone value counts as a list of one.
  [[nodiscard]] std::vector<Yaml> items() const;
  [[nodiscard]] std::vector<std::string> texts() const;
  /// In the file's order. Fails on a key that is repeated.
  [[nodiscard]] std::vector<std::pair<std::string, Yaml>> entries() const;

  /// The value at `key`, unless it is absent or null.
  [[nodiscard]] std::optional<Yaml> find(const std::string& key) const;
  [[nodiscard]] Yaml at(const std::string& key) const;
  /// Fails on any other key, and names the nearest valid one.
  void allow_keys(const std::vector<std::string>& keys) const;
  /// Fails if the `version` key, which may be left out, is above `newest`.
  void check_version(int newest) const;

 private:
  Yaml(const YAML::Node& node, std::string file, std::size_t line)
      : node_(node), file_(std::move(file)), line_(line) {}

  YAML::Node node_;
  std::string file_;
  std::size_t line_;
};

/// The bytes of a YAML file. Throws InputError if it is over the limit for those.
std::string read_yaml_text(const fs::path& path);

/// `true`, `yes`, `on`, `1` and their opposites, in any case.
std::optional<bool> to_flag(std::string_view text);

/// `text` as a double-quoted YAML scalar.
std::string yaml_string(const std::string& text);

}  // namespace fxr
