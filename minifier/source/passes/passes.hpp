#pragma once

#include "minifier/engine/subject.hpp"
#include "minifier/source/edit.hpp"
#include "minifier/source/source.hpp"

/// The passes that edit text. ../subject.cpp lists them in order.
namespace fxr {

/// The best program, parsed. Proposals share it.
struct Parsed : std::enable_shared_from_this<Parsed> {
  Parsed(Source given, TreePtr parsed, bool is_checked)
      : source(std::move(given)), held(std::move(parsed)), checks_itself(is_checked) {}

  Source source;
  TreePtr held;
  /// The failure is a check of the program's own, which chance or rounding could also fail.
  bool checks_itself;
  const Tree& tree = *held;
  Names names{tree};

  [[nodiscard]] std::string text_of(const Syntax& node) const {
    return std::string(tree.text_of(node));
  }
  /// The nodes of these types. Later statements come first, since they use the earlier ones, and
  /// within a statement the outer nodes do.
  [[nodiscard]] std::vector<const Syntax*> find(
      std::initializer_list<std::string_view> types) const;
  /// A name like `stem` that the program does not use yet.
  [[nodiscard]] std::string free_name(const std::string& stem) const;
  /// Whether the line of `node` still reads well with this many more letters.
  [[nodiscard]] bool has_room(const Syntax& node, std::size_t more) const;
  /// A proposal to make the changes that `change` notes.
  [[nodiscard]] Proposal<Source> editing(std::function<void(Edit&)> change) const;
};

using SourceProposals = Proposals<Source>;

/// All that nothing refers to, at once.
SourceProposals propose_unused(const Parsed& parsed);
/// A block with only the statements that its last one takes values from.
SourceProposals propose_slices(const Parsed& parsed);
/// The program without some statements of a block, for ever fewer.
SourceProposals propose_statements(const Parsed& parsed);
/// The program without one statement that took over `least` seconds. `seconds` is by line number.
SourceProposals propose_quicker(const Parsed& parsed, const Json& seconds, double least);
/// A branch, loop, `with` or `try` replaced by one of its blocks.
SourceProposals propose_blocks(const Parsed& parsed);
/// One of a function's results dropped, along with what receives it.
SourceProposals propose_results(const Parsed& parsed);
/// An expression replaced by a part of it, or left without one of its items.
SourceProposals propose_parts(const Parsed& parsed);
/// An unused parameter dropped, along with its arguments.
SourceProposals propose_parameters(const Parsed& parsed);
/// An expression replaced by its value. `values` is the answer of a job that recorded them.
SourceProposals propose_constants(const Parsed& parsed, const Json& values);
/// A function put where it is called, and a variable where it is read.
SourceProposals propose_inlined(const Parsed& parsed);
/// A class with one object turned into functions and variables, or left without its `__init__`.
SourceProposals propose_functions(const Parsed& parsed);
/// A statement written in a way that the other passes can do more with.
SourceProposals propose_spellings(const Parsed& parsed);
/// For a program that is still long: a function as a lambda, torch's names in full and
/// unimported, or values that need no seed.
SourceProposals propose_fewer_lines(const Parsed& parsed);
/// Smaller sizes and counts, and shorter lists.
SourceProposals propose_smaller_numbers(const Parsed& parsed);
/// `backend` named in each call of torch.compile.
SourceProposals propose_backend(const Parsed& parsed, std::string_view backend);

/// Each parameter's argument or default, after the first `skipped`. Nothing if the call is not that
/// plain.
std::optional<std::map<std::string, const Syntax*>> bound_arguments(const Syntax& function,
                                                                    const Syntax& call,
                                                                    std::size_t skipped = 0);

/// Whether `import torch` is enough to reach this module. A trial cannot tell, since its parent has
/// imported many more.
bool comes_with_torch(std::string_view module);

/// Whether `node` is, or lies in, a call that destroys files or runs commands. With a part missing
/// it could destroy more, so it is only ever removed whole.
bool is_destructive(const Syntax& node);

}  // namespace fxr
