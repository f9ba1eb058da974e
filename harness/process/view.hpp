#pragma once

#include <string>
#include <vector>

/// A copy-on-write view of the machine's files, made of mounts that only one process tree sees.
/// Each function throws Unavailable if the kernel refuses.
namespace fxr {

/// Moves this process into namespaces of its own, in which only `writable` can be changed and the
/// network is a loopback. The right to mount passes on to the commands that it starts.
void enter_namespaces(const std::vector<std::string>& writable);

/// Lays a private layer over the files that a program may write to, in this mount namespace.
/// Changes go to the new folder `layers`, but those under `writable` are real. `used` are folders
/// that the program is known to work in. Returns the folders that are covered.
std::vector<std::string> cover_files(const std::string& layers,
                                     const std::vector<std::string>& writable,
                                     const std::vector<std::string>& used);

/// Gives up the right to mount, for good.
void drop_capabilities();

}  // namespace fxr
