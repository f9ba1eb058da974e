#pragma once

#include <array>
#include <cstdio>
#include <unordered_map>

#include "prims.hpp"

namespace worker {

/// The node that is running, as `v12 aten.add`. A signal handler prints it.
inline std::array<char, 256>& running_node() {
  static std::array<char, 256> text{};
  return text;
}

/// Runs a graph of the IR, node by node.
class Interpreter {
 public:
  explicit Interpreter(const Json& root) : root_(root) {}

  /// `inputs` has a value for every input, constants included.
  [[nodiscard]] Values run(const Values& inputs) const { return run(root_, inputs); }

 private:
  [[nodiscard]] Values run(const Json& graph, const Values& inputs) const {
    std::unordered_map<std::string, IValue> values;
    for (std::size_t i = 0; i < inputs.size(); ++i)
      values[graph.at("inputs").at(i).at("name")] = inputs[i];
    std::unordered_map<std::string, int> uses;
    const auto count = [&](const std::string& name) { return ++uses[name], IValue(); };
    for (const auto& node : graph.at("nodes"))
      decode(Json::array({node.at("args"), node.at("kwargs")}), count);
    decode(graph.at("outputs"), count);
    // A value is freed at its last use, as in Python, so a large graph needs no more memory here.
    const auto take = [&](const std::string& name) {
      return --uses[name] == 0 ? std::move(values.at(name)) : values.at(name);
    };

    std::size_t position = 0;
    for (const auto& node : graph.at("nodes")) {
      const std::string target = node.at("target");
      if (&graph == &root_)
        std::snprintf(running_node().data(), running_node().size(), "v%zu %s", position++,
                      target.c_str());
      Keywords keywords;
      for (const auto& pair : node.at("kwargs")) keywords[pair.at(0)] = decode(pair.at(1), take);
      values[node.at("name")] =
          call(target, decode(node.at("args"), take).toTupleRef().elements().vec(), keywords);
    }
    return decode(graph.at("outputs"), take).toTupleRef().elements().vec();
  }

  [[nodiscard]] IValue call(const std::string& target, const Values& args,
                            const Keywords& keywords) const {
    if (target == "operator.getitem" && args[0].isTuple()) {
      const auto& items = args[0].toTupleRef().elements();
      const int64_t index = args[1].toInt();
      return items.at(index < 0 ? items.size() + index : index);
    }
    const std::string prefix = "torch.ops.";
    if (target.rfind(prefix, 0) != 0) return arithmetic(target, args);
    const auto space_end = target.find('.', prefix.size());
    const auto op_end = std::min(target.find('.', space_end + 1), target.size());
    const auto space = target.substr(prefix.size(), space_end - prefix.size());
    const auto op = target.substr(space_end + 1, op_end - space_end - 1);
    if (space == "prims") return prim(op, args, keywords);
    if (space == "higher_order") return c10::ivalue::Tuple::create(control_flow(op, args));
    return dispatch(space + "::" + op, target.substr(std::min(op_end + 1, target.size())), args,
                    keywords);
  }

  [[nodiscard]] Values control_flow(const std::string& op, const Values& args) const {
    const auto truth = [](const IValue& value) {
      return value.isTensor() ? value.toTensor().is_nonzero() : value.toScalar().toBool();
    };
    if (op == "cond")
      return run_body(args.at(truth(args.at(0)) ? 1 : 2), args.at(3).toTupleRef().elements().vec());
    if (op != "while_loop")
      throw Unsupported("the libtorch worker has no operator higher_order::" + op);
    Values carried = args.at(2).toTupleRef().elements().vec();
    while (true) {
      Values operands = carried;
      for (const auto& fixed : args.at(3).toTupleRef().elements()) operands.push_back(fixed);
      if (!truth(run_body(args[0], operands).at(0))) return carried;
      carried = run_body(args[1], operands);
    }
  }

  [[nodiscard]] Values run_body(const IValue& name, const Values& operands) const {
    for (const auto& body : root_.at("bodies")) {
      if (body.at("name") != name.toStringRef()) continue;
      Values inputs = build_inputs(body.at("inputs"));
      std::size_t next = 0;
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (body.at("inputs").at(i).at("role") != "constant") inputs[i] = operands.at(next++);
      }
      return run(body, inputs);
    }
    throw Unsupported("the sub-graph " + name.toStringRef() + " is missing");
  }

  const Json& root_;
};

}  // namespace worker
