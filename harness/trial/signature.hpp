#pragma once

#include "harness/trial/verdict.hpp"

namespace fxr {

/// The gist of an error message: its telling line, with numbers, paths, quoted names and bracketed
/// details masked, since these change as a graph shrinks.
std::string mask_message(std::string_view message);

/// `functions` are the names on the stack, innermost first.
std::string make_signature(const Verdict& verdict, const std::vector<std::string>& functions);

}  // namespace fxr
