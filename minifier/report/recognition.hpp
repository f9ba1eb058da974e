#pragma once

#include "harness/base/files.hpp"

/// Telling, by their content, which files of a folder fxreduce wrote. Names are relative to it.
namespace fxr {

/// Logs and bundles change while they are in use, so they are known by the format that they name.
bool names_its_format(const fs::path& folder, const std::string& name);
/// All of those in the folder.
std::vector<std::string> self_naming_files(const fs::path& folder);

/// The first release kept no list of what it wrote.
std::vector<std::string> files_of_first_release(const fs::path& folder);

/// Whether `suite` is what writes a file or folder of this name.
bool is_suite_file(const std::string& name);

}  // namespace fxr
