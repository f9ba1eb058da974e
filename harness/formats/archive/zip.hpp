#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "harness/graph/store.hpp"

namespace fxr {

/// A zip archive, which may itself lie inside another file. Nothing is extracted by name.
/// Archives with `..` entries, or that inflate too far, are refused on opening.
class Zip {
 public:
  Zip(const fs::path& path, TensorStore& store);
  Zip(const Storage& bytes, std::string label, TensorStore& store);
  ~Zip();
  Zip(const Zip&) = delete;
  Zip& operator=(const Zip&) = delete;

  /// Entries are named without the single top folder that torch puts them in.
  [[nodiscard]] bool has(const std::string& name) const { return entries_.contains(name); }
  [[nodiscard]] std::vector<std::string> names() const;
  /// Where the entry's bytes lie: in the archive itself, or in the store if they were compressed.
  [[nodiscard]] Storage locate(const std::string& name) const;
  [[nodiscard]] std::string read(const std::string& name) const;
  [[nodiscard]] const std::string& label() const { return label_; }

 private:
  struct Item {
    std::uint64_t position, number, bytes;
    bool stored;
    std::optional<std::uint64_t> header{};  ///< where its local header lies, if it is a zip64 entry
  };
  struct Handle;

  void list_entries();
  void follow_zip64(Item& item) const;
  [[nodiscard]] Storage locate_stored(const std::string& name, const Item& item) const;

  std::string label_;
  TensorStore& store_;
  std::unique_ptr<Handle> handle_;
  std::map<std::string, Item> entries_;
  mutable std::map<std::string, Storage> located_;
};

}  // namespace fxr
