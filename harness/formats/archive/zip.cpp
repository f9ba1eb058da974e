#include "harness/formats/archive/zip.hpp"

#include <fmt/format.h>
#include <minizip/unzip.h>

#include <array>
#include <cstring>
#include <fstream>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

constexpr std::size_t kMaxZipEntries = 200000;
constexpr std::uint64_t kMaxInflation = 100;
constexpr std::uint64_t kInflationAllowance = 16U << 20U;

Storage whole_file(const fs::path& path) {
  std::error_code error;
  const auto size = fs::file_size(path, error);
  if (error) throw InputError(path, "cannot be read: " + error.message());
  return {
      .id = {}, .bytes = static_cast<std::int64_t>(size), .blob = Blob{.path = fs::absolute(path)}};
}

/// The little-endian number of `width` bytes at `at`, as far as `bytes` reaches.
std::uint64_t number_at(std::string_view bytes, std::size_t at, std::size_t width) {
  std::uint64_t value = 0;
  bytes = bytes.substr(std::min(at, bytes.size()), width);
  if (!bytes.empty()) std::memcpy(&value, bytes.data(), bytes.size());
  return value;
}

}  // namespace

/// Shows minizip a range of a file as if it were the whole.
struct Zip::Handle {
  Blob blob;
  std::int64_t size = 0;
  std::int64_t position = 0;
  std::ifstream stream;
  unzFile zip = nullptr;

  explicit Handle(const Storage& range)
      : blob(range.blob.value()), size(range.bytes), stream(blob.path, std::ios::binary) {
    zlib_filefunc64_def io{};
    io.opaque = this;
    io.zopen64_file = [](voidpf self, const void*, int) { return self; };
    io.zread_file = [](voidpf self, voidpf, void* out, uLong count) {
      return static_cast<Handle*>(self)->read(out, count);
    };
    io.ztell64_file = [](voidpf self, voidpf) {
      return static_cast<ZPOS64_T>(static_cast<Handle*>(self)->position);
    };
    io.zseek64_file = [](voidpf self, voidpf, ZPOS64_T to, int from) {
      return static_cast<Handle*>(self)->seek(to, from);
    };
    io.zclose_file = io.zerror_file = [](voidpf, voidpf) { return 0; };
    zip = unzOpen2_64("", &io);
  }
  ~Handle() {
    if (zip != nullptr) unzClose(zip);
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  uLong read(void* out, uLong count) {
    stream.read(static_cast<char*>(out),
                std::min(static_cast<std::int64_t>(count), size - position));
    position += stream.gcount();
    return stream.gcount();
  }

  /// Fewer at the end of the range. minizip seeks before it reads, so this does not disturb it.
  std::string bytes_at(std::uint64_t place, std::size_t count) {
    std::string bytes(count, '\0');
    bytes.resize(seek(place, ZLIB_FILEFUNC_SEEK_SET) == 0 ? read(bytes.data(), count) : 0);
    return bytes;
  }

  long seek(ZPOS64_T distance, int from) {
    const auto base =
        from == ZLIB_FILEFUNC_SEEK_SET ? 0 : (from == ZLIB_FILEFUNC_SEEK_END ? size : position);
    if (distance > static_cast<ZPOS64_T>(size - base)) return -1;
    position = base + static_cast<std::int64_t>(distance);
    stream.clear();
    return stream.seekg(blob.offset + position) ? 0 : -1;
  }
};

Zip::Zip(const fs::path& path, TensorStore& store) : Zip(whole_file(path), path, store) {}

Zip::Zip(const Storage& bytes, std::string label, TensorStore& store)
    : label_(std::move(label)), store_(store), handle_(std::make_unique<Handle>(bytes)) {
  if (handle_->zip == nullptr)
    throw InputError(label_, "is not a whole zip archive (is it truncated?)");
  list_entries();
}

Zip::~Zip() = default;

/// Past 4 GiB an entry's size and place move to an extra field, which minizip 1.1 does not follow.
void Zip::follow_zip64(Item& item) const {
  constexpr std::size_t kFixedPart = 46;
  constexpr std::uint64_t kMoved = 0xFFFFFFFF;
  const auto fixed = handle_->bytes_at(item.position, kFixedPart);
  const auto extra = handle_->bytes_at(item.position + kFixedPart + number_at(fixed, 28, 2),
                                       number_at(fixed, 30, 2));
  std::size_t at = 0;
  while (at < extra.size() && number_at(extra, at, 2) != 1) at += 4 + number_at(extra, at + 2, 2);
  if (at >= extra.size()) return;
  at += 4;
  const auto field = [&](std::size_t place) {
    const auto value = number_at(fixed, place, 4);
    return value == kMoved ? number_at(extra, std::exchange(at, at + 8), 8) : value;
  };
  item.bytes = field(24);
  field(20);  // the compressed size
  item.header = field(42);
}

Storage Zip::locate_stored(const std::string& name, const Item& item) const {
  constexpr std::size_t kFixedPart = 30;
  const auto fixed = handle_->bytes_at(item.header.value(), kFixedPart);
  const auto start = *item.header + kFixedPart + number_at(fixed, 26, 2) + number_at(fixed, 28, 2);
  if (!fixed.starts_with("PK\3\4") ||
      start + item.bytes > static_cast<std::uint64_t>(handle_->size))
    throw InputError(label_, "the entry " + python_string(name) + " is damaged");
  return {.id = label_ + "/" + name,
          .bytes = static_cast<std::int64_t>(item.bytes),
          .blob = Blob{.path = handle_->blob.path,
                       .offset = handle_->blob.offset + static_cast<std::int64_t>(start)}};
}

void Zip::list_entries() {
  std::map<std::string, Item> found;
  const auto budget =
      kInflationAllowance + kMaxInflation * static_cast<std::uint64_t>(handle_->size);
  std::uint64_t total = 0;
  std::size_t count = 0;
  int status = unzGoToFirstFile(handle_->zip);
  for (; status == UNZ_OK; status = unzGoToNextFile(handle_->zip)) {
    std::array<char, 1024> buffer{};
    unz_file_info64 info{};
    unz64_file_pos place{};
    if (unzGetCurrentFileInfo64(handle_->zip, &info, buffer.data(), buffer.size() - 1, nullptr, 0,
                                nullptr, 0) != UNZ_OK ||
        unzGetFilePos64(handle_->zip, &place) != UNZ_OK) {
      break;
    }
    const std::string name = buffer.data();
    if (!stays_inside(name))
      throw InputError(label_, "the entry " + python_string(name) + " points outside the archive");
    if (++count > kMaxZipEntries)
      throw InputError(label_, fmt::format("is over the limit of {} entries", kMaxZipEntries));
    Item item{place.pos_in_zip_directory, place.num_of_file, info.uncompressed_size,
              info.compression_method == 0};
    if (info.size_file_extra > 0) follow_zip64(item);
    if (item.bytes > budget || (total += item.bytes) > budget) {
      throw InputError(
          label_, fmt::format("would inflate over the limit of {} times its size", kMaxInflation));
    }
    if (!name.ends_with('/')) found[name] = item;
  }
  if (status != UNZ_END_OF_LIST_OF_FILE || found.empty())
    throw InputError(label_, "its zip directory is empty or damaged");
  const auto top = found.begin()->first.substr(0, found.begin()->first.find('/') + 1);
  const auto shared = found.rbegin()->first.starts_with(top) ? top.size() : 0;
  for (const auto& [name, item] : found) entries_[name.substr(shared)] = item;
}

std::vector<std::string> Zip::names() const {
  std::vector<std::string> all;
  all.reserve(entries_.size());
  for (const auto& entry : entries_) all.push_back(entry.first);
  return all;
}

Storage Zip::locate(const std::string& name) const {
  if (located_.contains(name)) return located_[name];
  if (!has(name)) throw InputError(label_, "lacks the entry " + python_string(name));
  const Item& item = entries_.at(name);
  if (item.stored && item.header) return located_[name] = locate_stored(name, item);
  const auto damaged = [&] {
    return InputError(label_, "the entry " + python_string(name) + " is damaged");
  };
  const unz64_file_pos place{item.position, item.number};
  if (unzGoToFilePos64(handle_->zip, &place) != UNZ_OK ||
      unzOpenCurrentFile(handle_->zip) != UNZ_OK)
    throw damaged();
  Storage out{.id = label_ + "/" + name, .bytes = static_cast<std::int64_t>(item.bytes)};
  if (item.stored) {
    const auto start = static_cast<std::int64_t>(unzGetCurrentFileZStreamPos64(handle_->zip));
    if (start < 0 || start > handle_->size - out.bytes) throw damaged();
    out.blob = {.path = handle_->blob.path, .offset = handle_->blob.offset + start};
  } else {
    out.blob = {.path = store_.new_file()};
    write_file(out.blob->path, "");
    std::string piece(std::min<std::uint64_t>(item.bytes, 1U << 20U), '\0');
    for (std::int64_t done = 0; done < out.bytes;) {
      const int count =
          unzReadCurrentFile(handle_->zip, piece.data(), static_cast<unsigned>(piece.size()));
      if (count <= 0) throw damaged();
      append_file(out.blob->path, std::string_view(piece).substr(0, count));
      done += count;
    }
  }
  if (unzCloseCurrentFile(handle_->zip) != UNZ_OK) throw damaged();
  return located_[name] = out;
}

std::string Zip::read(const std::string& name) const {
  if (has(name) && entries_.at(name).bytes > kMaxTextBytes) {
    throw InputError(label_, fmt::format("the entry {} is over the size limit of {} MiB", name,
                                         kMaxTextBytes >> 20U));
  }
  return TensorStore::read(locate(name));
}

}  // namespace fxr
