#include "harness/config/yaml.hpp"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>

#include <sstream>
#include <utility>

#include "harness/base/decode.hpp"
#include "harness/base/error.hpp"
#include "harness/base/json.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

constexpr std::size_t kMaxYamlBytes = 4U << 20U;
constexpr std::size_t kMaxYamlValues = 1000000;
constexpr std::size_t kMaxYamlDepth = 100;

/// yaml-cpp reads a line that is indented with a tab as a key of the level above.
void refuse_tab_indents(std::string_view text, const std::string& file) {
  std::size_t number = 0;
  for (const auto line : lines(text)) {
    ++number;
    if (line.starts_with('\t') && !trim(line).empty() && !trim(line).starts_with('#')) {
      throw InputError(file, number, "YAML is indented with spaces, not tabs");
    }
  }
}

/// Turns down, before any node is built, what would take all time or memory: aliases that multiply
/// each other, and a stray comma or bracket, at which yaml-cpp starts empty documents without end.
class Survey : public YAML::EventHandler {
 public:
  explicit Survey(const std::string& file) : file_(file) {}

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (mark.pos == std::exchange(last_start_, mark.pos))
      throw YAML::ParserException(mark, "unexpected punctuation");
  }
  void OnDocumentEnd() override { sizes_.clear(); }
  void OnNull(const YAML::Mark& mark, YAML::anchor_t /*anchor*/) override { count(mark, 1); }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (sizes_.contains(anchor) && sizes_[anchor] == 0)
      throw InputError(file_, mark.line + 1, "an alias stands inside the value that it names");
    count(mark, sizes_.contains(anchor) ? sizes_[anchor] : 1);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    // Each alias of a long text is another copy of it.
    constexpr std::size_t kBytesOfAValue = 64;
    count(mark, sizes_[anchor] = 1 + value.size() / kBytesOfAValue);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor);
  }
  void OnMapEnd() override { close(); }

 private:
  void count(const YAML::Mark& mark, std::size_t values) {
    if ((values_ += values) <= kMaxYamlValues) return;
    throw InputError(file_, mark.line + 1,
                     fmt::format("is over the limit of {} values", kMaxYamlValues));
  }

  void open(const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (open_.size() == kMaxYamlDepth) {
      throw InputError(file_, mark.line + 1,
                       fmt::format("nested over the limit of {} levels", kMaxYamlDepth));
    }
    open_.emplace_back(anchor, values_);
    sizes_[anchor] = 0;
    count(mark, 1);
  }

  void close() {
    sizes_[open_.back().first] = values_ - open_.back().second;
    open_.pop_back();
  }

  const std::string& file_;
  int last_start_ = -1;
  std::size_t values_ = 0;
  std::map<YAML::anchor_t, std::size_t> sizes_;  ///< 0 while the value is still open
  std::vector<std::pair<YAML::anchor_t, std::size_t>> open_;
};

std::vector<YAML::Node> load_documents(const std::string& text, const std::string& file) {
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  for (Survey survey(file); parser.HandleNextDocument(survey);) {
  }
  return YAML::LoadAll(text);
}

}  // namespace

std::string read_yaml_text(const fs::path& path) { return read_file(path, kMaxYamlBytes); }

Yaml Yaml::load(const fs::path& path) { return parse(read_yaml_text(path), path); }

Yaml Yaml::parse(std::string text, const std::string& file) {
  text = decode_text(std::move(text), file);
  refuse_tab_indents(text, file);
  try {
    auto documents = load_documents(text, file);
    std::vector<YAML::Node> filled;
    std::ranges::copy_if(documents, std::back_inserter(filled),
                         [](const YAML::Node& node) { return !node.IsNull(); });
    if (filled.size() > 1)
      throw InputError(file, filled[1].Mark().line + 1,
                       "a second YAML document starts here; only one is read");
    return {filled.empty() ? YAML::Node() : filled[0], file, 1};
  } catch (const YAML::Exception& error) {
    throw InputError(file, error.mark.line + 1, "not valid YAML: " + error.msg);
  }
}

void Yaml::fail(const std::string& cause) const { throw InputError(file_, line_, cause); }

std::string Yaml::text() const {
  if (!node_.IsScalar())
    fail(is_null() ? "a value is missing" : "expected a single value, not a list or a map");
  return node_.Scalar();
}

bool Yaml::flag() const {
  if (const auto value = to_flag(text())) return *value;
  fail(fmt::format("expected true or false, found {}", yaml_string(text())));
}

std::int64_t Yaml::integer(std::int64_t least, std::int64_t most) const {
  const auto value = to_integer(trim(text()));
  if (!value || *value < least || *value > most) {
    fail(fmt::format("expected a whole number from {} to {}, found {}", least, most,
                     yaml_string(text())));
  }
  return *value;
}

std::string Yaml::choice(const std::vector<std::string>& choices) const {
  auto value = text();
  if (std::ranges::count(choices, value) > 0) return value;
  fail(fmt::format("{} is not one of {}; did you mean {}?", yaml_string(value), join(choices, ", "),
                   nearest(value, choices)));
}

std::vector<Yaml> Yaml::items() const {
  if (is_null()) return {};
  if (!is_list()) return {*this};
  std::vector<Yaml> out;
  for (const auto& item : node_)
    out.push_back({item, file_, item.IsNull() ? line_ : item.Mark().line + 1});
  return out;
}

std::vector<std::string> Yaml::texts() const {
  std::vector<std::string> out;
  for (const auto& item : items()) out.push_back(item.text());
  return out;
}

std::vector<std::pair<std::string, Yaml>> Yaml::entries() const {
  if (!is_map() && !is_null()) fail("expected `key: value` lines");
  std::vector<std::pair<std::string, Yaml>> out;
  std::map<std::string, std::size_t> seen;
  for (const auto& pair : node_) {
    const Yaml key(pair.first, file_, pair.first.Mark().line + 1);
    if (!seen.try_emplace(key.text(), key.line_).second) {
      key.fail(fmt::format("the key {} was already given on line {}", yaml_string(key.text()),
                           seen[key.text()]));
    }
    out.emplace_back(key.text(), Yaml(pair.second, file_, key.line_));
  }
  return out;
}

std::optional<Yaml> Yaml::find(const std::string& key) const {
  for (const auto& [name, value] : entries()) {
    if (name == key && !value.is_null()) return value;
  }
  return std::nullopt;
}

Yaml Yaml::at(const std::string& key) const {
  if (const auto value = find(key)) return *value;
  fail(fmt::format("the key {} is missing", yaml_string(key)));
}

void Yaml::allow_keys(const std::vector<std::string>& keys) const {
  for (const auto& [name, value] : entries()) {
    if (std::ranges::count(keys, name) == 0) {
      value.fail(fmt::format("unknown key {}; did you mean {}?", yaml_string(name),
                             yaml_string(nearest(name, keys))));
    }
  }
}

void Yaml::check_version(int newest) const {
  const auto version = find("version");
  if (version && version->integer(1, INT32_MAX) > newest) {
    version->fail(fmt::format("format version {} is newer than this fxreduce reads ({})",
                              version->text(), newest));
  }
}

std::optional<bool> to_flag(std::string_view text) {
  const auto word = lower(trim(text));
  if (one_of(word, {"true", "yes", "on", "1"})) return true;
  if (one_of(word, {"false", "no", "off", "0"})) return false;
  return std::nullopt;
}

std::string yaml_string(const std::string& text) { return dump_json(printable(text)); }

}  // namespace fxr
