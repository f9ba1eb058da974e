#include <fmt/format.h>

#include <random>

#include "minifier/source/passes/passes.hpp"
#include "support.hpp"

namespace fxr {
namespace {

/// Writes programs in which each name is defined before it is used.
class RandomProgram {
 public:
  explicit RandomProgram(unsigned seed) : random_(seed) {}

  std::string text() {
    std::string all = "import contextlib\nv0 = 7\ndef f0(a, b=2):\n    return a + b\n";
    for (int count = 0; count < 5; ++count) all += statement();
    return all + fmt::format("print({})\n", expression(2));
  }

 private:
  std::string one_of_the(char kind, unsigned count) {
    return fmt::format("{}{}", kind, random_() % count);
  }

  std::string expression(int depth) {
    const auto choice = random_() % (depth == 0 ? 2 : 6);
    if (choice == 0) return std::to_string(random_() % 100);
    if (choice == 1) return one_of_the('v', variables_);
    const auto function = one_of_the('f', functions_);
    const auto first = expression(depth - 1);
    const auto second = expression(depth - 1);
    if (choice == 2) return fmt::format("({} * {})", first, second);
    if (choice == 3) return fmt::format("{}({}, b={})", function, first, second);
    return fmt::format(fmt::runtime(choice == 4 ? "[{}, {}][0]" : "({} if v0 else {})"), first,
                       second);
  }

  std::string statement() {
    constexpr std::array kForms{
        "{v} = {0}\n",
        "{v}, _ = {0}, {1}\n",
        "if {0}:\n    {v} = {1}\nelse:\n    {v} = 0\n",
        "for i in range(3):\n    {v} = i + {0}\n",
        "with contextlib.nullcontext():\n    {v} = {0}\n",
        "try:\n    {v} = {0}\nexcept KeyError:\n    {v} = {1}\n",
        "class C{v}:\n    def __init__(self):\n        self.x = {0}\n"
        "    def get(self, unused):\n        return self.x\n{v} = C{v}().get({1})\n",
        "def {f}(a, b=2):\n    c = a * {0}\n    return c + {1}\n"};
    const auto form = random_() % kForms.size();
    const auto first = expression(2);
    const auto second = expression(1);
    const auto variable = fmt::format("v{}", variables_);
    const auto function = fmt::format("f{}", functions_);
    ++(form + 1 == kForms.size() ? functions_ : variables_);
    return fmt::format(fmt::runtime(kForms.at(form)), first, second, fmt::arg("v", variable),
                       fmt::arg("f", function));
  }

  std::mt19937 random_;
  unsigned variables_ = 1;
  unsigned functions_ = 1;
};

}  // namespace

TEST_CASE("each source pass gives Python, and those that take things away give less of it") {
  struct Row {
    const char* name;
    SourceProposals (*propose)(const Parsed&);
    bool takes_away;
  };
  constexpr std::array kPasses{Row{"slices", propose_slices, true},
                               Row{"unused code", propose_unused, true},
                               Row{"statements", propose_statements, true},
                               Row{"blocks", propose_blocks, false},
                               Row{"parts", propose_parts, true},
                               Row{"results", propose_results, false},
                               Row{"parameters", propose_parameters, false},
                               Row{"classes", propose_functions, false},
                               Row{"inlining", propose_inlined, false},
                               Row{"spellings", propose_spellings, false},
                               Row{"numbers", propose_smaller_numbers, false},
                               Row{"fewer lines", propose_fewer_lines, false}};
  Workspace workspace;
  Pool pool{workspace};
  Parser parser{FXREDUCE_PYTHON, {}, pool};
  std::size_t checked = 0;
  for (unsigned seed = 0; seed < 8; ++seed) {
    const TreePtr before = parser.parse(RandomProgram(seed).text());
    const auto parsed = std::make_shared<Parsed>(Source{before->text}, before, false);
    for (const auto& [name, propose, takes_away] : kPasses) {
      auto proposals = propose(*parsed);
      std::shuffle(proposals.begin(), proposals.end(), std::mt19937(seed));
      proposals.resize(std::min<std::size_t>(proposals.size(), 6));
      for (const auto& proposal : proposals) {
        const auto source = proposal.make();
        if (!source) continue;
        INFO(name << " made\n" << source->text << "of\n" << before->text);
        const TreePtr after = parser.parse(source->text);
        CHECK((takes_away ? after->nodes.size() < before->nodes.size()
                          : after->text != before->text));
        ++checked;
      }
    }
  }
  CHECK(checked > 100);
}

}  // namespace fxr
