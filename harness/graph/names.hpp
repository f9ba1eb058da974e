#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <string>
#include <string_view>

namespace fxr {

/// Lets a name be looked up as a string_view, with no copy.
struct NameHash : std::hash<std::string_view> {
  using is_transparent = void;
};

/// A map from the names in a graph. Adding a name invalidates references to values.
template <typename Value>
using NameMap = boost::unordered_flat_map<std::string, Value, NameHash, std::equal_to<>>;

using NameSet = boost::unordered_flat_set<std::string, NameHash, std::equal_to<>>;

}  // namespace fxr
