#include <random>

#include "harness/verdict/classify.hpp"
#include "harness/verdict/signature.hpp"
#include "minifier/share/constants.hpp"
#include "support.hpp"

namespace fxr {

TEST_CASE("a number is plain if it says nothing, and each other has plain ones to stand for it") {
  for (const double plain : {0.0, -1.0, 2.5, 1e-5, 300.0, 4096.0, double{0.1F}, double{INFINITY}})
    CHECK(is_plain_number(plain));
  for (const double own : {31.0, 7.3125, 0.015, 123456.0}) CHECK(!is_plain_number(own));
  std::mt19937 random(1);
  for (std::size_t turn = 0; turn < 1000; ++turn) {
    const double value = std::normal_distribution(0.0, 1e4)(random);
    for (const bool is_integer : {false, true}) {
      for (const double other : plain_numbers_for(value, is_integer, turn))
        REQUIRE((is_plain_number(other) && (other < 0) == (value < 0)));
    }
  }
}

TEST_CASE("a text is plain if torch itself takes it") {
  for (const auto* plain : {"", "mean", "bij,bjk->bik", "text2", "cuda:0", ", "})
    CHECK(is_plain_text(plain));
  for (const auto* own : {"hunter2", "tok_123", "jane doe", "пароль", "secretword,other->x"})
    CHECK(!is_plain_text(own));
}

TEST_CASE("a failure is the same in made-up words, and only in those") {
  const auto raising = [](const std::string& exception, const std::string& message) {
    return classify_source(
        {.exit = {.code = 1}, .result = JobResult{.exception = exception, .message = message}});
  };
  const auto same = [](const Verdict& a, const Verdict& b) {
    const auto words = words_in("AcmeError Error Ranker Model nothing logged text1");
    return same_failure(without_words(a, words), without_words(b, words), Match::Wording);
  };
  const Verdict real = raising("AcmeError", "Ranker.forward failed: nothing logged");
  CHECK(same(real, raising("Error", "Model.forward failed: text1")));
  CHECK(!same(real, raising("KeyError", "Model.forward failed: text1")));
  CHECK(!same(real, raising("Error", "Model.forward passed: text1")));
}

TEST_CASE("a graph's own texts and numbers are found, and can all be replaced at once") {
  Graph graph{.nodes = {{.name = "a",
                         .target = "torch._assert",
                         .args = {Arg::floating(7.3125), Arg::string("acme's limit")}},
                        {.name = "b",
                         .target = "torch.div",
                         .args = {Arg::floating(7.3125), Arg::number(66), Arg::string("floor")}}}};
  CHECK(worth_telling(private_constants(graph)) ==
        std::vector<std::string>{"the number 7.3125", "the text \"acme's limit\""});
  plain_constant_edits(graph).at(0)(graph);
  CHECK(private_constants(graph).empty());
  CHECK(graph.nodes[0].args[0].real == graph.nodes[1].args[0].real);
}

}  // namespace fxr
