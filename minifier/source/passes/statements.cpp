#include <numeric>

#include "harness/base/text.hpp"
#include "minifier/source/passes/passes.hpp"

namespace fxr {
namespace {

using Block = std::vector<const Syntax*>;

/// With no seed, a check that compares values would come to fail only by chance. With no import, a
/// part of torch would be found only in a trial.
bool must_stay(const Syntax& statement, const Parsed& parsed) {
  const auto draws = [](const Syntax& node) {
    return (node.is("Attribute") && node.name.starts_with("rand")) ||
           one_of(node.name, {"normal", "normal_", "uniform", "uniform_"}) ||
           (node.name == "nn" && !node.is("alias") &&
            !one_of(node.parent->name, {"Module", "Parameter"}));
  };
  const auto is_seed = [](const Syntax& node) {
    return node.is("Expr") && node.calls({"torch.manual_seed"});
  };
  // Python and NumPy have generators of their own, each in a module named `random`.
  const auto draws_elsewhere = [&](const Syntax& node) {
    return node.name == "random" && !node.is("alias") && !statement.holds(node);
  };
  if (parsed.checks_itself && statement.is("Expr") && statement.calls({"seed"}) &&
      parsed.tree.nodes[0].has(draws_elsewhere))
    return true;
  const auto is_used = [&](const Syntax* alias) {
    return alias->name == "torch" && !comes_with_torch(alias->value) &&
           parsed.tree.nodes[0].has(
               [&](const Syntax& node) { return node.dotted() == alias->value; });
  };
  return statement.is("Pass") ||
         (statement.is("Import") && std::ranges::any_of(statement.children, is_used)) ||
         (parsed.checks_itself && is_seed(statement) &&
          std::ranges::count_if(parsed.tree.nodes, is_seed) == 1 &&
          parsed.tree.nodes[0].has(draws));
}

/// Definitions go with their last use. Outer blocks mostly come first.
std::vector<Block> blocks_of(const Parsed& parsed) {
  std::vector<Block> blocks;
  for (const Syntax& node : parsed.tree.nodes) {
    for (const auto* field : {"body", "orelse", "finalbody"}) {
      Block block = node.all({field});
      std::erase_if(block, [&](const Syntax* statement) {
        const bool defines = statement->binds && !node.is("ClassDef") &&
                             !parsed.names.reads(statement->name).empty() &&
                             parsed.names.binders(statement->name).size() == 1;
        return !statement->is_statement() || must_stay(*statement, parsed) || defines;
      });
      if (!block.empty()) blocks.push_back(std::move(block));
    }
  }
  if (blocks.empty()) return blocks;
  std::reverse(blocks.begin() + 1, blocks.end());
  // Where the top level only sets up a long function, trials get quicker by cutting that first.
  const auto length = [](const Block& block) {
    return std::accumulate(block.begin(), block.end(), std::size_t{0},
                           [](std::size_t sum, auto* one) { return sum + one->end - one->start; });
  };
  if (length(*std::ranges::max_element(blocks, {}, length)) > length(blocks[0]))
    std::ranges::stable_sort(blocks, std::greater{}, length);
  return blocks;
}

void remove_all_but_slice(const Block& block, Edit& edit) {
  const Syntax& scope = block[0]->scope();
  std::set<std::string> live;
  const auto is_in_block = [&](const Syntax& node) {
    return node.start >= block[0]->start && node.end <= block.back()->end &&
           &node.scope() == &scope;
  };
  scope.walk([&](const Syntax& node) {
    if (node.is("Name") && !node.binds && !is_in_block(node)) live.insert(node.name);
  });
  for (auto at = block.rbegin(); at != block.rend(); ++at) {
    bool needed = at == block.rbegin();
    (*at)->walk([&](const Syntax& node) {
      const Syntax* written = node.binds && node.root() != nullptr ? node.root() : &node;
      needed |= node.binds && live.contains(written->name);
    });
    if (!needed) {
      edit.remove(**at);
      continue;
    }
    (*at)->walk([&](const Syntax& node) {
      if (node.is("Name") && !node.binds) live.insert(node.name);
    });
  }
}

}  // namespace

SourceProposals propose_slices(const Parsed& parsed) {
  SourceProposals proposals;
  for (const Block& block : blocks_of(parsed)) {
    if (block.size() < 3 || block[0]->parent->is("ClassDef")) continue;
    proposals.push_back(parsed.editing([block](Edit& edit) { remove_all_but_slice(block, edit); }));
  }
  return proposals;
}

SourceProposals propose_statements(const Parsed& parsed) {
  SourceProposals proposals;
  const auto blocks = std::make_shared<std::vector<Block>>(blocks_of(parsed));
  for (const Block& block : *blocks) {
    for (auto width = std::ssize(block); width > 0; width /= 2) {
      for (auto end = std::ssize(block); end >= width; end -= width) {
        proposals.push_back(parsed.editing([blocks, &block, end, width](Edit& edit) {
          for (auto at = end - width; at < end; ++at) edit.remove(*block[at]);
        }));
      }
    }
  }
  return proposals;
}

SourceProposals propose_quicker(const Parsed& parsed, const Json& seconds, double least) {
  const std::string& text = parsed.tree.text;
  std::map<std::size_t, double> before;  // by where a line ends, the time of all lines above it
  double sum = 0;
  for (const auto line : lines(text)) {
    before[static_cast<std::size_t>(line.data() - text.data()) + line.size()] = sum;
    sum += seconds.value(std::to_string(before.size()), 0.0);
  }
  before[SIZE_MAX] = sum;
  SourceProposals proposals;
  for (const Syntax& node : parsed.tree.nodes) {
    if (node.is_statement() &&
        before.upper_bound(node.end)->second - before.lower_bound(node.start)->second > least)
      proposals.push_back(parsed.editing([&node](Edit& edit) { edit.remove(node); }));
  }
  return proposals;
}

SourceProposals propose_blocks(const Parsed& parsed) {
  SourceProposals proposals;
  const auto propose = [&](const Syntax* whole, Block kept, const std::string& before = "") {
    const auto text = parsed.tree.text.substr(kept[0]->start, kept.back()->end - kept[0]->start);
    const auto margin =
        std::string(kept[0]->start - parsed.tree.text.rfind('\n', kept[0]->start) - 1, ' ');
    const auto moved = moved_to(parsed.tree, *whole, *kept[0],
                                before.empty() ? text : before + "\n" + margin + text);
    if (!before.empty()) kept.insert(kept.end(), {whole->first("target"), whole->first("iter")});
    proposals.push_back(parsed.editing([=](Edit& edit) { edit.replace(*whole, moved, kept); }));
  };
  for (const Syntax* node : parsed.find({"If", "For", "While", "With", "Try", "ExceptHandler"})) {
    if (parsed.text_of(*node).starts_with("elif")) continue;
    if (node->is("ExceptHandler")) {
      if (node->parent->all({"handlers"}).size() > 1)
        proposals.push_back(parsed.editing([node](Edit& edit) { edit.replace(*node, ""); }));
      continue;
    }
    for (const auto* field : {"body", "orelse"}) {
      const Block block = node->all({field});
      if (block.empty()) continue;
      if (parsed.text_of(*block[0]).starts_with("elif")) {
        const auto rest = parsed.text_of(*block[0]).substr(2);
        proposals.push_back(parsed.editing([=](Edit& edit) { edit.replace(*node, rest, block); }));
      } else {
        propose(node, block);
      }
    }
    if (node->is("For")) {
      const Syntax& items = *node->first("iter");
      const auto target = parsed.text_of(*node->first("target")) + " = ";
      const bool is_indexed = !items.is("Call") || items.first("func")->name == "range";
      const auto all = as_operand(parsed.tree, items);
      propose(node, node->all({"body"}),
              target + (is_indexed ? all + "[0]" : "next(iter(" + all + "))"));
      // The round that fails is mostly the last.
      if (is_indexed) propose(node, node->all({"body"}), target + all + "[-1]");
    }
  }
  return proposals;
}

}  // namespace fxr
