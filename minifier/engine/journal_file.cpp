#include "minifier/engine/journal_file.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/migration.hpp"
#include "harness/base/text.hpp"
#include "harness/verdict/classify.hpp"

namespace fxr {
namespace {

constexpr std::string_view kJournalFormat = "fxreduce-journal";
constexpr int kJournalVersion = 1;
constexpr std::size_t kJournalLogLines = 40;

}  // namespace

void JournalFile::open(const fs::path& path, const std::string& setup, bool resume) {
  path_ = path;
  if (resume && is_file(path)) return load(setup);
  write_file(
      path,
      dump_json({{"format", kJournalFormat}, {"version", kJournalVersion}, {"setup", setup}}) +
          "\n");
}

void JournalFile::load(const std::string& setup) {
  const auto text = read_file(path_);
  const Json header = parse_json(first_line(text), path_);
  require_format(header, kJournalFormat, kJournalVersion, path_);
  const Json stored = migrated_journal_header(header).value("setup", Json());
  if (stored != setup) {
    throw InputError(path_, 1,
                     fmt::format("was written with {}, not \"{}\"; run without --resume",
                                 dump_json(stored), setup));
  }
  for (const auto line : lines(text)) {
    // A kill or a full disk can tear the last line. Its trial is simply run again.
    Json entry = Json::parse(line, nullptr, false);
    if (!entry.contains("key")) continue;
    try {
      entry = migrated_journal_entry(std::move(entry));
      Verdict verdict = decode_verdict(entry);
      verdict.log = entry.at("log");
      entry.at("blame").get_to(verdict.blame);
      known_[entry.at("key")] = {std::move(verdict), entry.at("limit")};
    } catch (const std::exception&) {
      continue;
    }
  }
  if (!text.ends_with('\n')) append_file(path_, "\n");
}

const Verdict* JournalFile::find(const std::string& key, double limit) const {
  const auto found = known_.find(key);
  if (found == known_.end()) return nullptr;
  const auto& [verdict, its_limit] = found->second;
  // What ran out of time might finish with more, and what finished might not with less.
  const bool ran_out = verdict.outcome == Outcome::Timeout || verdict.seconds > its_limit;
  const bool holds = ran_out ? limit <= its_limit : limit >= verdict.seconds;
  return holds ? &verdict : nullptr;
}

const Verdict& JournalFile::add(const std::string& key, Verdict verdict, double limit) {
  ++trials_;
  verdict.log = verdict.failed() ? last_lines(verdict.log, kJournalLogLines) : "";
  if (is_open()) {
    Json entry = stored_form(verdict);
    entry.update({{"key", key}, {"log", verdict.log}, {"blame", verdict.blame}, {"limit", limit}});
    append_file(path_, dump_json(entry) + "\n");
  }
  return (known_[key] = {std::move(verdict), limit}).verdict;
}

}  // namespace fxr
