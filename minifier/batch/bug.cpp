#include "minifier/batch/bug.hpp"

#include <fmt/format.h>

#include "harness/base/hash.hpp"
#include "harness/base/text.hpp"
#include "harness/verdict/classify.hpp"
#include "harness/verdict/signature.hpp"

namespace fxr {
namespace {

/// The last lines of the compiler that an error came through. Empty if the user's code raised it.
std::string place_in_compiler(const Verdict& failure) {
  constexpr std::size_t kFrames = 3;
  Frames inner = frames_below_users(failure.frames);
  // A function of torch's that only runs under Dynamo's eye is no part of the compiler.
  if (failure.outcome != Outcome::Exception || is_cuda_fault(failure) ||
      !passes_through(inner, {"_dynamo/", "_inductor/", "_functorch/_aot", "export/", "_export/"}))
    return "";
  std::erase_if(inner, [](const Frame& frame) { return path_in_torch(frame.file).empty(); });
  std::string place;
  for (const Frame& frame : std::span(inner).last(std::min(inner.size(), kFrames)))
    place += fmt::format(" {}:{}", path_in_torch(frame.file), frame.line);
  return place;
}

std::string form_of(const Result& result) {
  if (!result.ops.empty()) return digest(join(result.ops, " "));
  std::string text;
  for (const auto line : lines(result.repro.script)) {
    if (line.starts_with('#')) continue;
    for (std::size_t at = 0; at < line.size(); ++at) {
      const bool in_name = !text.empty() && is_word(text.back());
      if (in_name || !is_digit(line[at])) text += line[at];
    }
  }
  return digest(text);
}

}  // namespace

Bug bug_of(const Result& result, const Verdict& failure, const std::string& folder) {
  const Progress& progress = result.progress;
  auto summary = progress.verdict.summary();
  if (const Frame* line = users_frame(progress.verdict.frames);
      line != nullptr && progress.verdict.message.empty() && is_failed_assertion(progress.verdict))
    summary += ": " + line->code;
  return {.folder = folder,
          .failure = failure,
          .summary = shorten(summary, 300),
          .signature = progress.verdict.signature,
          .form = form_of(result),
          .stage = result.stage,
          .part = result.diagnosis.part,
          .needs_vector_kernels = result.diagnosis.needs_vector_kernels,
          .users_line = result.users_line,
          .workaround = result.workaround.patch.empty() ? "" : result.workaround.what,
          .lines = result.lines,
          .verified = progress.verified,
          .is_public = progress.is_public};
}

Json encode(const Bug& bug) {
  const auto& part = bug.part;
  return {{"folder", bug.folder},
          {"failure", stored_form(bug.failure)},
          {"summary", bug.summary},
          {"signature", bug.signature},
          {"form", bug.form},
          {"stage", bug.stage},
          {"part",
           part ? Json{{"kind", part->kind}, {"name", part->name}, {"file", part->file}} : Json()},
          {"needs_vector_kernels", bug.needs_vector_kernels},
          {"users_line", bug.users_line},
          {"workaround_summary", bug.workaround},
          {"lines", bug.lines},
          {"verified", bug.verified},
          {"safe_to_post", bug.is_public}};
}

Bug decode_bug(const Json& json) {
  const Json& part = json.at("part");
  return {.folder = json.at("folder"),
          .failure = decode_verdict(json.at("failure")),
          .summary = json.at("summary"),
          .signature = json.at("signature"),
          .form = json.at("form"),
          .stage = json.at("stage"),
          .part = part.is_null()
                      ? std::nullopt
                      : std::optional(Part{part.at("kind"), part.at("name"), part.at("file"), ""}),
          .needs_vector_kernels = json.at("needs_vector_kernels"),
          .users_line = json.at("users_line"),
          .workaround = json.at("workaround_summary"),
          .lines = json.at("lines"),
          .verified = json.at("verified"),
          .is_public = json.at("safe_to_post")};
}

std::string kind_of(const Verdict& failure) {
  if (const auto place = place_in_compiler(failure); !place.empty())
    return failure.signature + place;
  const Frame* line = failure.outcome == Outcome::Exception ? users_frame(failure.frames) : nullptr;
  return line == nullptr ? failure.signature : fmt::format("{}:{}", line->file, line->line);
}

bool may_be(const Verdict& failure, const Bug& bug) {
  const auto place = place_in_compiler(failure);
  if (!bug.verified || failure.outcome != bug.failure.outcome ||
      failure.outcome == Outcome::Timeout || place != place_in_compiler(bug.failure))
    return false;
  return place.empty() ? bug.part.has_value() : same_failure(bug.failure, failure, Match::Wording);
}

std::vector<Witness> witnesses_of(const Bug& bug) {
  const auto backend = [](const char* name) {
    return cheaper_backend(*find_backend(&Backend::torch_name, name));
  };
  std::vector<Witness> all;
  if (bug.part) all.push_back({cure_for(*bug.part)});
  if (one_of(bug.stage, {"Dynamo", "AOTAutograd"}))
    all.push_back({backend("eager"), bug.stage != "Dynamo"});
  if (bug.stage == "Inductor") all.push_back({backend("aot_eager")});
  if (bug.needs_vector_kernels) all.push_back({scalar_kernels()});
  return all;
}

bool is_same_bug(const Bug& a, const Bug& b) {
  const bool same_part = a.part && b.part && a.part->kind == b.part->kind &&
                         a.part->name == b.part->name &&
                         a.needs_vector_kernels == b.needs_vector_kernels;
  const bool parts_differ = a.part && b.part && !same_part;
  // One change may get round two wrong results, but hardly two errors from the same place.
  const auto place = place_in_compiler(a.failure);
  const bool same_change = !a.workaround.empty() && a.workaround == b.workaround &&
                           !place.empty() && place == place_in_compiler(b.failure);
  return a.verified && b.verified && a.stage == b.stage && !parts_differ &&
         same_failure(a.signature, b.signature) && (same_part || same_change || a.form == b.form);
}

}  // namespace fxr
