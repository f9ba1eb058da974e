#include "harness/base/error.hpp"
#include "harness/graph/validate.hpp"
#include "support.hpp"

namespace fxr {

TEST_CASE("a namer never repeats a name") {
  Namer namer;
  std::vector<std::string> given;
  for (const auto* wanted : {"add", "add_2", "add", "add", "add_1"})
    given.push_back(namer.unique(wanted));
  CHECK(given == std::vector<std::string>{"add", "add_2", "add_1", "add_3", "add_1_1"});
}

TEST_CASE("a sub-graph may name an earlier or a lost one, but not itself or a later one") {
  const auto naming = [](const std::string& used) {
    return Graph{.bodies = {{.name = "earlier"},
                            {.name = "itself", .outputs = {Arg::named(Arg::Kind::Body, used)}},
                            {.name = "later"}}};
  };
  CHECK_NOTHROW(validate(naming("earlier")));
  CHECK_NOTHROW(validate(naming("lost")));
  CHECK_THROWS_AS(validate(naming("itself")), Malformed);
  CHECK_THROWS_AS(validate(naming("later")), Malformed);
}

}  // namespace fxr
