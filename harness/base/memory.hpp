#pragma once

#include <cstddef>

namespace fxr {

/// Asks the kernel to back as much of the range as it can with huge pages. It may refuse.
void prefer_huge_pages(void* start, std::size_t bytes);

/// Reserves a string or vector that is about to be filled. A large one then takes a page fault
/// every 2 MiB, not every 4 KiB.
template <typename Container>
void reserve_to_fill(Container& container, std::size_t count) {
  container.reserve(count);
  prefer_huge_pages(container.data(), count * sizeof(typename Container::value_type));
}

}  // namespace fxr
