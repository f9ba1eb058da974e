#include "harness/formats/archive/pickle.hpp"

#include <fmt/format.h>

#include <cstring>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/graph/validate.hpp"

namespace fxr {
namespace {

/// Objects refer to each other by index, so cycles and deep nesting cost nothing.
struct Pickled {
  enum class Kind : std::uint8_t { Other, Number, Text, Global, Sequence, Tensor };
  Kind kind = Kind::Other;
  std::int64_t number = 0;  ///< of a Tensor: its place among the results
  std::string_view text{};
  std::vector<std::size_t> items{};
};

/// Follows the opcodes of protocol 2, which is what torch.save writes.
class Unpickler {
 public:
  Unpickler(std::string_view code, const Zip& archive) : code_(code), archive_(archive) {}

  std::vector<SavedTensor> run() {
    for (char opcode = take(1)[0]; opcode != '.'; opcode = take(1)[0]) {
      if (objects_.size() > kMaxObjects)
        throw Malformed(fmt::format("a pickle is over the limit of {} objects", kMaxObjects));
      if (!constant(opcode) && !structure(opcode)) {
        throw Malformed(fmt::format(
            "a pickle holds the opcode 0x{:02x}, which plain data does not need", opcode & 0xFF));
      }
    }
    return std::move(tensors_);
  }

 private:
  static constexpr std::size_t kMaxObjects = 4000000;
  using Kind = Pickled::Kind;

  std::string_view take(std::size_t count) {
    if (count > code_.size()) throw Malformed("a pickle is truncated");
    const auto taken = code_.substr(0, count);
    code_.remove_prefix(count);
    return taken;
  }

  std::int64_t take_number(std::size_t width, bool is_signed = false) {
    const auto bytes = take(width).substr(0, 8);
    std::int64_t value = is_signed && !bytes.empty() && (bytes.back() & 0x80) != 0 ? -1 : 0;
    if (!bytes.empty()) std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }

  void push(Pickled object) {
    stack_.push_back(objects_.size());
    objects_.push_back(std::move(object));
  }

  std::vector<std::size_t> pop(std::size_t count) {
    if (count > stack_.size()) throw Malformed("a pickle is damaged");
    std::vector<std::size_t> taken(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return taken;
  }

  std::vector<std::size_t> pop_to_mark() {
    if (marks_.empty()) throw Malformed("a pickle is damaged");
    const auto mark = marks_.back();
    marks_.pop_back();
    return pop(stack_.size() - mark);
  }

  bool constant(char opcode) {
    switch (static_cast<unsigned char>(opcode)) {
      case 0x80: take(1); break;
      case 'K': push({Kind::Number, take_number(1)}); break;
      case 'M': push({Kind::Number, take_number(2)}); break;
      case 'J': push({Kind::Number, take_number(4, true)}); break;
      case 0x8A: push({Kind::Number, take_number(take_number(1), true)}); break;
      case 0x88: push({Kind::Number, 1}); break;
      case 0x89: push({Kind::Number, 0}); break;
      case 'X': push({Kind::Text, 0, take(take_number(4))}); break;
      case 'G': push({Kind::Other, 0, take(8)}); break;
      case 'N':
      case '}':
      case ']': push({}); break;
      case 'c': push({Kind::Global, 0, take_global()}); break;
      default: return false;
    }
    return true;
  }

  /// `module\nname`.
  std::string_view take_global() {
    const auto name = take(code_.find('\n', code_.find('\n') + 1));
    take(1);
    return name;
  }

  bool structure(char opcode) {
    switch (const auto code = static_cast<unsigned char>(opcode)) {
      case '(': marks_.push_back(stack_.size()); break;
      case ')': push({Kind::Sequence}); break;
      case 't': push({Kind::Sequence, 0, {}, pop_to_mark()}); break;
      case 0x85:
      case 0x86:
      case 0x87: push({Kind::Sequence, 0, {}, pop(code - 0x84U)}); break;
      case 'q':
      case 'r': stack_.push_back(memo_[take_number(code == 'q' ? 1 : 4)] = pop(1)[0]); break;
      case 'h':
      case 'j': stack_.push_back(remembered(take_number(code == 'h' ? 1 : 4))); break;
      case 'a':
      case 'b': pop(1); break;
      case 'e': pop_to_mark(); break;
      case 's': name_values(pop(2)); break;
      case 'u': name_values(pop_to_mark()); break;
      case 'Q': break;  // A storage's id stands for the storage.
      case 'R':
      case 0x81: reduce(pop(2)); break;
      default: return false;
    }
    return true;
  }

  std::size_t remembered(std::int64_t key) {
    if (!memo_.contains(key)) throw Malformed("a pickle is damaged");
    return memo_[key];
  }

  void name_values(const std::vector<std::size_t>& pairs) {
    for (std::size_t i = 0; i + 1 < pairs.size(); i += 2) {
      const Pickled& value = objects_[pairs[i + 1]];
      if (value.kind != Kind::Tensor) continue;
      SavedTensor saved = tensors_[value.number];
      auto& named = saved.key.empty() ? tensors_[value.number] : tensors_.emplace_back(saved);
      named.key = shorten(objects_[pairs[i]].text, 1000);
    }
  }

  [[nodiscard]] const Pickled& item(const Pickled& sequence, std::size_t index) const {
    if (index >= sequence.items.size()) throw Malformed("a pickled tensor is damaged");
    return objects_[sequence.items[index]];
  }

  [[nodiscard]] Sizes numbers(const Pickled& sequence) const {
    if (sequence.items.size() > kMaxRank)
      throw Malformed("a pickled tensor has too many dimensions");
    Sizes out;
    for (const auto index : sequence.items) out.push_back(objects_[index].number);
    return out;
  }

  void reduce(const std::vector<std::size_t>& call) {
    const auto function = objects_[call[0]].text;
    const Pickled& args = objects_[call[1]];
    if (function.starts_with("torch._utils\n_rebuild_parameter") && !args.items.empty()) {
      stack_.push_back(args.items[0]);
    } else if (one_of(function,
                      {"torch._utils\n_rebuild_tensor_v2", "torch._utils\n_rebuild_tensor_v3"})) {
      tensors_.push_back({.key = {}, .tensor = rebuild(args, function.ends_with('3'))});
      push({Kind::Tensor, std::ssize(tensors_) - 1});
    } else if (contains(function, "\n") && !function.starts_with("torch") &&
               !function.starts_with("collections\n")) {
      throw Malformed(fmt::format("a pickle asks to run {}",
                                  shorten(replace_all(std::string(function), "\n", "."), 80)));
    } else {
      push({});
    }
  }

  [[nodiscard]] Tensor rebuild(const Pickled& args, bool has_dtype) const {
    const Pickled& id = item(args, 0);
    auto type = lower(split((has_dtype ? item(args, 6) : item(id, 1)).text, '\n').back());
    type = replace_all(replace_all(type, "storage", ""), "complexf", "cf");
    type = replace_all(replace_all(replace_all(type, "complexd", "cd"), "byte", "uint8"), "char",
                       "int8");
    Tensor tensor{.dtype = std::string(dtype_named(type).name),
                  .sizes = numbers(item(args, 2)),
                  .strides = numbers(item(args, 3)),
                  .offset = item(args, 1).number,
                  .storage = archive_.locate("data/" + std::string(item(id, 2).text))};
    validate(tensor);
    return tensor;
  }

  std::string_view code_;
  const Zip& archive_;
  std::vector<Pickled> objects_;
  std::vector<std::size_t> stack_;
  std::vector<std::size_t> marks_;
  std::map<std::int64_t, std::size_t> memo_;
  std::vector<SavedTensor> tensors_;
};

}  // namespace

std::vector<SavedTensor> read_saved_tensors(const Zip& archive) {
  const auto code = archive.read("data.pkl");
  return Unpickler(code, archive).run();
}

}  // namespace fxr
