#include "minifier/journal.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/hash.hpp"
#include "harness/base/text.hpp"
#include "harness/formats/program_json.hpp"
#include "harness/trial/classify.hpp"

namespace fxr {
namespace {

constexpr std::string_view kJournalFormat = "fxreduce-journal";
constexpr int kJournalVersion = 1;
constexpr std::size_t kJournalLogLines = 40;

void name_data_by_content(Graph& graph, TensorStore& store) {
  for (auto& input : graph.inputs) {
    if (input.tensor)
      input.tensor->storage.blob = Blob{.path = store.fingerprint(input.tensor->storage)};
  }
  for (auto& body : graph.bodies) name_data_by_content(body, store);
}

}  // namespace

std::string program_key(const Program& program, TensorStore& store) {
  Program same{canonical(program.graph), program.context};
  name_data_by_content(same.graph, store);
  return digest(dump_json(encode(same)));
}

void Journal::open(const fs::path& path, const std::string& setup, bool resume) {
  path_ = path;
  if (resume && is_file(path)) return load(setup);
  write_file(
      path,
      dump_json({{"format", kJournalFormat}, {"version", kJournalVersion}, {"setup", setup}}) +
          "\n");
}

void Journal::load(const std::string& setup) {
  const auto text = read_file(path_);
  const Json header = parse_json(first_line(text), path_);
  require_format(header, kJournalFormat, kJournalVersion, path_);
  if (header.value("setup", Json()) != setup) {
    throw InputError(path_, 1,
                     fmt::format("was written with {}, not \"{}\"; run without --resume",
                                 dump_json(header.value("setup", Json())), setup));
  }
  for (const auto line : lines(text)) {
    // A kill or a full disk can tear the last line. Its trial is simply run again.
    const Json entry = Json::parse(line, nullptr, false);
    if (!entry.contains("key")) continue;
    try {
      Verdict verdict = decode_verdict(entry);
      verdict.log = entry.at("log");
      entry.at("blame").get_to(verdict.blame);
      known_[entry.at("key")] = std::move(verdict);
    } catch (const std::exception&) {
      continue;
    }
  }
  if (!text.ends_with('\n')) append_file(path_, "\n");
}

Ticket Journal::start(const Program& program, const TrialOptions& options) {
  Asked asked{.key = fmt::format("{} {} {}", program_key(program, store_), options.stop_after,
                                 options.attempt),
              .nodes = {}};
  for (const auto& [name, value] : options.env) asked.key += fmt::format(" {}={}", name, value);
  for (const auto& node : program.graph.nodes) asked.nodes.push_back(node.name);
  // Saving the lowered graphs is an effect that a remembered verdict would not have.
  if (!options.lower_to.empty()) known_.erase(asked.key += " lowering");
  if (running_.contains(asked.key)) {
    ++running_[asked.key].askers;
  } else if (!known_.contains(asked.key)) {
    running_[asked.key] = {.ticket = runner_.start(program, options), .askers = 1};
  }
  asked_[next_] = std::move(asked);
  return next_++;
}

void Journal::note(const std::string& key, Verdict verdict, const std::vector<std::string>& nodes) {
  ++trials_;
  for (auto& group : verdict.blame) {
    for (auto& name : group) name = std::to_string(std::ranges::find(nodes, name) - nodes.begin());
  }
  verdict.log = verdict.failed() ? last_lines(verdict.log, kJournalLogLines) : "";
  if (!path_.empty()) {
    Json entry = encode(verdict);
    entry.update({{"key", key}, {"log", verdict.log}, {"blame", verdict.blame}});
    append_file(path_, dump_json(entry) + "\n");
  }
  known_[key] = std::move(verdict);
}

std::pair<Ticket, Verdict> Journal::wait(std::span<const Ticket> tickets) {
  const auto is_known = [&](Ticket ticket) { return known_.contains(asked_.at(ticket).key); };
  auto ready = std::ranges::find_if(tickets, is_known);
  if (ready == tickets.end()) {
    std::vector<Ticket> inner;
    for (const Ticket ticket : tickets) inner.push_back(running_.at(asked_.at(ticket).key).ticket);
    auto [done, verdict] = runner_.wait(inner);
    ready = tickets.begin() + (std::ranges::find(inner, done) - inner.begin());
    const Asked& asked = asked_.at(*ready);
    running_.erase(asked.key);
    note(asked.key, std::move(verdict), asked.nodes);
  }
  const Asked asked = std::move(asked_.extract(*ready).mapped());
  Verdict verdict = known_.at(asked.key);
  for (auto& group : verdict.blame) {
    for (auto& name : group) {
      const auto position = static_cast<std::size_t>(to_integer(name).value_or(-1));
      name = position < asked.nodes.size() ? asked.nodes[position] : "";
    }
  }
  return {*ready, std::move(verdict)};
}

void Journal::cancel(Ticket ticket) {
  const auto running = running_.find(asked_.extract(ticket).mapped().key);
  if (running == running_.end() || --running->second.askers > 0) return;
  runner_.cancel(running->second.ticket);
  running_.erase(running);
}

}  // namespace fxr
