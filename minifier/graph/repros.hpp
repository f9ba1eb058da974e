#pragma once

#include "harness/trial/script_runner.hpp"
#include "minifier/graph/subject.hpp"
#include "minifier/report/task.hpp"

namespace fxr {

/// Writes graphs as scripts, and runs those on the task's installation. The plain form is tried
/// first.
class GraphScripts : public GraphRepros {
 public:
  GraphScripts(Task& task, const Rules& rules)
      : task_(task), rules_(rules), scripts_(task.installation) {}

  Repro write(const Failing<Runnable>& failing) override;
  Verdict run(const Failing<Runnable>& failing) override;
  void expect(const Runnable& like) override { scripts_.expect(like); }

 private:
  /// Also says whether it is the plain form, which not every graph has.
  std::pair<Repro, bool> in_form(const Failing<Runnable>& failing, bool plain);

  std::set<std::string> lost_when_plain_;  ///< the keys of graphs that fail only in the full form
  Task& task_;
  const Rules& rules_;
  ScriptRunner scripts_;
};

/// Puts what is particular to graphs into the task's result: JSON fields, origins and the case.
void describe_graph(const Runnable& runnable, const Rules& rules, Task& task);

}  // namespace fxr
