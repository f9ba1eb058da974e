#pragma once

#include "harness/trial/script_runner.hpp"
#include "minifier/graph/subject.hpp"
#include "minifier/report/task.hpp"

namespace fxr {

/// Writes graphs as scripts, and runs those on the task's installation.
class GraphScripts : public GraphRepros {
 public:
  GraphScripts(Task& task, const Rules& rules)
      : task_(task), rules_(rules), scripts_(task.installation) {}

  Repro write(const Failing<Runnable>& failing) override;
  Verdict run(const Failing<Runnable>& failing) override;
  void expect(const Runnable& like) override { scripts_.expect(like); }

 private:
  Task& task_;
  const Rules& rules_;
  ScriptRunner scripts_;
};

/// Puts what is particular to graphs into the task's result: JSON fields, origins and the case.
void describe_graph(const Runnable& runnable, const Rules& rules, Task& task);

}  // namespace fxr
