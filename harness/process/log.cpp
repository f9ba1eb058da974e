#include "harness/process/log.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "harness/process/process.hpp"

namespace fxr {

void bound_log(const fs::path& log) {
  // A multiple of any file system's block, as removing a range requires.
  constexpr off_t kKept = off_t{1} << 20U;
  constexpr off_t kSectorBytes = 512;
  struct stat facts {};
  if (stat(log.c_str(), &facts) != 0 || facts.st_blocks * kSectorBytes < 4 * kKept) return;
  const Descriptor file(open(log.c_str(), O_WRONLY | O_CLOEXEC));
  const off_t middle = (facts.st_size / kKept - 2) * kKept;
  if (fallocate(file.get(), FALLOC_FL_COLLAPSE_RANGE, kKept, middle) != 0)
    fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, kKept, middle);
}

std::string read_log(const fs::path& log) {
  constexpr std::size_t kHeadBytes = 4096;
  constexpr std::size_t kTailBytes = 32768;
  auto start = read_head(log, kHeadBytes + kTailBytes + 1);
  if (start.size() <= kHeadBytes + kTailBytes) return start;
  start.resize(kHeadBytes);
  return start + "\n[...]\n" + read_tail(log, kTailBytes);
}

}  // namespace fxr
