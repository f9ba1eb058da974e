#pragma once

#include <string>

namespace fxr {

/// Strips what surrounds a pasted script: Markdown fences and the prose outside them, and any
/// prefix that its lines share, such as `> ` or a log header. Line numbers do not change.
std::string unwrap_paste(std::string text);

}  // namespace fxr
