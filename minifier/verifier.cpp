#include "minifier/verifier.hpp"

#include "harness/trial/classify.hpp"
#include "minifier/journal.hpp"

namespace fxr {

void Verifier::expect(const Program& like) {
  if (judge_ == nullptr) fresh_.expect(like);
}

bool Verifier::confirms(const Program& program, const Verdict& verdict, std::optional<Rate> rate) {
  const int runs = rate ? static_cast<int>(5 / std::max(rate->value(), 0.1)) : 1;
  Tally& tally = tallies_[program_key(program, lab_.workspace().store())];
  for (; tally.runs < runs && !tally.failed; ++tally.runs)
    tally.failed = fails_once(program, verdict);
  return tally.failed;
}

bool Verifier::has_confirmed(const Program& program) {
  if (tallies_.empty()) return false;
  const auto found = tallies_.find(program_key(program, lab_.workspace().store()));
  return found != tallies_.end() && found->second.failed;
}

bool Verifier::fails_once(const Program& program, const Verdict& verdict) {
  constexpr std::size_t kLogBytes = 8U << 20U;
  // A script also has to import torch, and may have to build what a trial found built.
  constexpr double kStartSeconds = 120;
  if (judge_ != nullptr) return Target{verdict}.hit_by(judge_->run(program));
  const auto folder = lab_.workspace().new_folder("script");
  output_.write_script(folder, program, verdict);
  Ended ended =
      fresh_.run(program, folder, std::max(lab_.timeout(), output_.hang_limit) + kStartSeconds);
  // A compiler's warnings can push the error far from the end.
  ended.log = read_tail(folder / "log", kLogBytes);
  return script_reproduces(ended, verdict);
}

}  // namespace fxr
