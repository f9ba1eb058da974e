#include "minifier/report/folder.hpp"

#include "support.hpp"

namespace fxr {
namespace {

std::set<std::string> names_in(const fs::path& folder) {
  std::set<std::string> names;
  for (const auto& file : files_under(folder)) {
    if (!file.filename().native().starts_with('.')) names.insert(file.lexically_relative(folder));
  }
  return names;
}

}  // namespace

TEST_CASE("a folder replaces its own files, and no others") {
  const Scratch scratch;
  const auto out = scratch.folder.path() / "out";
  const auto opening = [&](const std::vector<fs::path>& inputs = {}) {
    return error_of([&] { OutputFolder(out, {"repro.py"}, inputs).write("repro.py", "new"); });
  };
  OutputFolder(out, {"repro.py"}).write("repro.py", "old");
  CHECK(opening() == "no error");
  CHECK_CONTAINS(opening({out / "../out/repro.py"}), "repro.py: is an input");
  write_file(out / "repro.py", "edited");
  CHECK_CONTAINS(opening(), "repro.py: has changed since fxreduce wrote it");
  fs::remove(out / "repro.py");
  fs::create_symlink(scratch.write("elsewhere.py", "new"), out / "repro.py");
  CHECK_CONTAINS(opening(), "would be overwritten");
  CHECK(fs::is_symlink(out / "repro.py"));
}

TEST_CASE("a file that appears during a run is not overwritten either") {
  const Scratch scratch;
  OutputFolder folder(scratch.folder.path(), {"report.md"});
  scratch.write("report.md", "the program's own");
  CHECK_CONTAINS(error_of([&] { folder.write("report.md", "ours"); }), "was not written by");
  folder.remove("report.md");
  CHECK(read_file(scratch.folder.path() / "report.md") == "the program's own");
}

TEST_CASE("a folder has one owner at a time, and a run that writes nothing leaves nothing") {
  const Scratch scratch;
  const auto out = scratch.folder.path() / "out";
  {
    const OutputFolder first(out, {});
    CHECK_CONTAINS(error_of([&] { OutputFolder(out, {}); }), "another fxreduce is writing");
    CHECK_CONTAINS(error_of([&] { OutputFolder(out, {}); }), "another fxreduce is writing");
  }
  CHECK(!is_present(out));
}

TEST_CASE("a repro takes its files with it, but never a user's module") {
  const Scratch scratch;
  const auto data = [](std::ostream& out) { out << "data"; };
  scratch.write("ops.py", "ops");
  OutputFolder folder(scratch.folder.path(), {});
  folder.write_repro({"1", {{"ops.py", "ops"}}, {{"input-a.bin", data}}});
  folder.write_repro({"2", {}, {{"input-b.bin", data}}});
  CHECK(names_in(folder.path()) == std::set<std::string>{"input-b.bin", "ops.py", "repro.py"});
  folder.set_aside();
  CHECK(names_in(folder.path()) ==
        std::set<std::string>{"earlier-result/input-b.bin", "earlier-result/repro.py", "ops.py"});
}

TEST_CASE("all that the first release wrote is ours, until someone edits it") {
  for (const std::string name : {"minified", "scenario", "checked", "suite"}) {
    CAPTURE(name);
    const Scratch scratch;
    const auto& out = scratch.folder.path();
    fs::copy(repository() / "tests/fixtures/first_release" / name, out,
             fs::copy_options::recursive);
    const bool edited = name == "minified";
    if (edited) append_file(out / "repro.py", "print('my own line')\n");
    scratch.write("notes.md", "## Failure\n\n");
    OutputFolder(out, {}).remove("");
    CHECK(names_in(out) == (edited ? std::set<std::string>{"notes.md", "repro.py"}
                                   : std::set<std::string>{"notes.md"}));
  }
}

}  // namespace fxr
