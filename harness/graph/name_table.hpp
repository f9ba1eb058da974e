#pragma once

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "harness/base/memory.hpp"
#include "harness/base/text.hpp"

namespace fxr {

/// A map from the names in a graph to a `Value`. Adding a name invalidates pointers to values.
///
/// FX counts its names up, as in `add_41`, `add_42`, and mostly uses those it has just defined.
/// Names that differ only in a last digit therefore share one entry of the hash table, and values
/// lie in order of arrival, so that even a huge graph is handled from the processor's cache.
template <typename Value>
class NameTable {
 public:
  void reserve(std::size_t count) { reserve_to_fill(values_, count); }

  [[nodiscard]] const Value* find(std::string_view name) const {
    const auto [stem, slot] = locate(name);
    const auto family = families_.find(stem);
    const Number number = family == families_.end() ? 0 : family->second[slot];
    return number == 0 ? nullptr : &values_[number - 1];
  }

  [[nodiscard]] const Value& at(std::string_view name) const {
    if (const Value* value = find(name)) return *value;
    throw std::out_of_range(std::string(name) + " is not defined");
  }

  [[nodiscard]] bool contains(std::string_view name) const { return find(name) != nullptr; }

  /// Adds the name if it is new.
  Value& operator[](std::string_view name) {
    const auto [stem, slot] = locate(name);
    auto family = families_.find(stem);
    if (family == families_.end()) family = families_.emplace(std::string(stem), Family{}).first;
    Number& number = family->second[slot];
    if (number == 0) {
      values_.emplace_back();
      number = static_cast<Number>(values_.size());
    }
    return values_[number - 1];
  }

  /// Returns whether the name is new.
  bool add(std::string_view name) {
    const auto before = values_.size();
    (*this)[name];
    return values_.size() > before;
  }

 private:
  using Number = std::uint32_t;  ///< of a value, from 1; 0 is none
  static constexpr std::size_t kNoDigit = 10;
  using Family = std::array<Number, kNoDigit + 1>;

  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  static std::pair<std::string_view, std::size_t> locate(std::string_view name) {
    if (name.empty() || !is_digit(name.back())) return {name, kNoDigit};
    return {name.substr(0, name.size() - 1), name.back() - '0'};
  }

  boost::unordered_flat_map<std::string, Family, Hash, std::equal_to<>> families_;
  std::vector<Value> values_;
};

/// A set of the names in a graph.
using NameSet = NameTable<std::monostate>;

}  // namespace fxr
