#pragma once

#include "minifier/engine/subject.hpp"
#include "minifier/source/jobs.hpp"

namespace fxr {

/// Finds what is the user's own in a program, and proposes the program without it.
class SourceDisguise {
 public:
  SourceDisguise(Parser& parser, ProgramJobs& jobs, bool keeps_names)
      : parser_(parser), jobs_(jobs), keeps_names_(keeps_names) {}

  PrivateParts private_parts(const Source& source);
  /// All of it replaced at once, and then ever less.
  Proposals<Source> propose(const Source& source);

 private:
  /// A name, a text, or a number, as Python writes it.
  struct Item {
    enum class Kind : std::uint8_t { Name, Text, Number };

    Kind kind;
    std::string text;
  };

  std::vector<Item> items_of(const Source& source);
  /// `attempt` says which of the plain numbers take the place of the others.
  Source without(const Source& source, std::span<const Item> items, std::size_t attempt);
  const Json& public_words();

  Parser& parser_;
  ProgramJobs& jobs_;
  bool keeps_names_;
  Json public_words_;
  std::pair<std::string, std::vector<Item>> latest_;
};

}  // namespace fxr
