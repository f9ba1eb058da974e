#include "harness/formats/script/arguments.hpp"

#include <fmt/format.h>

#include <set>

#include "harness/base/text.hpp"
#include "harness/formats/script/input_reader.hpp"
#include "harness/formats/script/literal.hpp"
#include "harness/formats/script/module_names.hpp"
#include "harness/graph/validate.hpp"

namespace fxr {
namespace {

using Inputs = std::vector<Input>;

/// Whether a line that cannot be read is sure to have been needed.
bool builds_arguments(std::string_view text) {
  return contains_any(text, {"reader.storage(", "reader.tensor(", "reader.symint("}) ||
         text.starts_with("args.append(") ||
         (text.starts_with("args") && trim(text.substr(4)).starts_with("= [") &&
          !contains(text, " in args"));
}

/// Follows the statements that build the arguments.
class ArgumentReader {
 public:
  ArgumentReader(const Outline& outline, const Expected& expected, const fs::path& save_dir,
                 Reading& reading)
      : outline_(outline),
        expected_(expected),
        calls_(expected, save_dir, reading),
        reading_(reading),
        // Any other class may be an ordinary model, whose program has to be run.
        modules_(outline.find("Repro") == nullptr ? "" : "Repro") {}

  /// `load_args` or `make_inputs`.
  Inputs from_function(std::size_t header) {
    definitions_ = reading_.definitions;
    const Lines block = block_under(outline_.lines, header);
    for (std::size_t i = 0; i < block.size(); i += 1 + block_under(block, i).size()) {
      if (contains(block[i].text, kLeftOutInput) && block[i].text.starts_with('#')) {
        at_line(reading_.file, block[i], [&] { calls_.add_undescribed(block[i].text); });
      } else if (!block[i].text.starts_with("if ") && block[i].text != "pass") {
        read(block[i], true);
      }
    }
    return finish(passed_ ? std::move(*passed_)
                          : (lists_.contains("args") ? lists_["args"] : calls_.take()));
  }

  /// The plain form of a repro.py builds each argument at the top level, under its parameter's
  /// name.
  Inputs from_plain_repro() {
    std::set<std::string_view> wanted;
    for (const auto& parameter : expected_.parameters) wanted.insert(parameter.name);
    for (const auto index : outline_.statements) {
      const Line& line = outline_.lines[index];
      const auto name = trim(line.text.substr(0, line.text.find('=')));
      const bool is_storage = name.starts_with('s') && is_identifier(name) && is_digit(name.back());
      if (is_storage || wanted.contains(name)) read(line, true);
    }
    Inputs inputs;
    for (const auto& parameter : expected_.parameters) {
      const Expr* constant = definitions_.find(parameter.name);
      if (variables_.contains(parameter.name)) {
        inputs.push_back(variables_.at(parameter.name));
      } else if (constant != nullptr) {
        inputs.push_back({.name = {}, .scalar = literal(*constant)});
      }
    }
    return finish(std::move(inputs));
  }

  /// Nothing if the top level has no `args`, and neither calls a reader nor the module.
  std::optional<Inputs> from_top_level() {
    for (const auto index : outline_.statements)
      read(outline_.lines[index], builds_arguments(outline_.lines[index].text));
    if (lists_.contains("args")) return finish(lists_["args"]);
    if (!calls_.empty()) return finish(calls_.take());
    if (!passed_ && first_fault_) throw InputError(*first_fault_);
    return passed_ ? std::optional(finish(std::move(*passed_))) : std::nullopt;
  }

 private:
  void read(const Line& line, bool needed) {
    at_line(reading_.file, line, [&] {
      std::vector<Statement> statements;
      try {
        statements = definitions_.read(line.text);
      } catch (const Malformed&) {
        if (needed) throw;
      }
      for (const auto& statement : statements) {
        try {
          read(statement, line.text);
        } catch (const Malformed& fault) {
          if (needed) throw;
          forget(statement, fmt::format("{}: {}", reading_.place(line), fault.what()));
        }
        if (!needed && !passed_) follow_calls(statement.value, line);
        modules_.note(statement);
      }
    });
  }

  void read(const Statement& statement, std::string_view line) {
    const Expr& value = statement.value;
    const auto name = statement.targets.empty() ? "" : statement.targets[0].text;
    const auto method = value.callee().empty() ? std::nullopt : method_call(value);
    const auto owner = method ? method->receiver.text : "";
    if (owner == "reader") {
      const Input* added = calls_.read(name, value, line);
      if (added != nullptr && !name.empty()) variables_[name] = *added;
    } else if (statement.kind == Statement::Kind::Return) {
      passed_ = list(value);
    } else if (lists_.contains(owner) && one_of(method->method, {"append", "extend"})) {
      const Expr& more = value.required(0, "object");
      for (auto& input : method->method == "append" ? Inputs{listed(more)} : list(more))
        lists_[owner].push_back(std::move(input));
    } else if (name.empty() && variables_.contains(owner) && method->method == "requires_grad_") {
      variables_[owner] = listed(value);
    } else if (!name.empty() && is_list(value)) {
      lists_[name] = list(value);
    } else if (!name.empty()) {
      variables_[name] = listed(value);
      lists_.erase(name);
    }
  }

  /// A variable that cannot be worked out is an error only once it is used.
  void forget(const Statement& statement, const std::string& fault) {
    const auto callee = statement.value.callee();
    const auto name = statement.targets.empty() ? std::string(callee.substr(0, callee.find('.')))
                                                : statement.targets[0].text;
    variables_.erase(name);
    // `args = [x.cuda() for x in args]` and the like leave the sizes as they were.
    if (name != "args") lists_.erase(name);
    faults_[name] = fault;
  }

  /// Takes the arguments of the first call of the module.
  void follow_calls(const Expr& expr, const Line& line) {
    for (const auto& item : expr.items) follow_calls(item, line);
    if (passed_ || !expr.is(Expr::Kind::Call) || !modules_.is_module(expr.items[0])) return;
    Expr given{.kind = Expr::Kind::Container, .value = {.kind = Arg::Kind::List}};
    given.items.assign(expr.items.begin() + 1, expr.items.end());
    try {
      // What compile_fx_inner gives takes its arguments as one list.
      passed_ = list(given.items.size() == 1 && is_list(given.items[0]) ? given.items[0] : given);
    } catch (const Malformed& fault) {
      if (!first_fault_) first_fault_ = fmt::format("{}: {}", reading_.place(line), fault.what());
    }
  }

  [[nodiscard]] bool is_list(const Expr& expr) const {
    if (expr.is(Expr::Kind::Operator) && one_of(expr.text, {"add", "iadd"}))
      return is_list(expr.items[0]);
    return expr.value.is_sequence() || (expr.is(Expr::Kind::Name) && lists_.contains(expr.text));
  }

  Inputs list(const Expr& expr) {
    if (!is_list(expr)) throw Malformed(why_unknown(expr, "expected a list of inputs"));
    if (expr.is(Expr::Kind::Name)) {
      count_copies(copied_, lists_.at(expr.text).size());
      return lists_.at(expr.text);
    }
    Inputs inputs;
    for (const auto& item : expr.items) {
      const bool spread = item.is(Expr::Kind::Starred);
      if (!spread && !expr.is(Expr::Kind::Operator)) {
        inputs.push_back(listed(item));
        continue;
      }
      for (auto& input : list(spread ? item.items[0] : item)) inputs.push_back(std::move(input));
    }
    return inputs;
  }

  /// An entry of `args`: a value, or `(shape, stride, dtype, device[, requires_grad])`.
  Input listed(const Expr& item) {
    if (item.is(Expr::Kind::Name) && !variables_.contains(item.text) && faults_.contains(item.text))
      throw Malformed(why_unknown(item, ""));
    if (!item.value.is(Arg::Kind::Tuple) || item.items.size() < 4 ||
        !item.items[2].is(Expr::Kind::Name)) {
      Input input = evaluate_input(item, variables_, reading_);
      count_copies(copied_, input.scalar.items.size());
      return input;
    }
    Input input{.name = {},
                .tensor = strided_tensor(item.items[0], &item.items[1],
                                         dtype_named(item.items[2].text), reading_)};
    input.tensor->device = device_literal(item.items[3]);
    input.tensor->requires_grad = item.items.size() > 4 && flag(&item.items[4]);
    validate(*input.tensor);
    reading_.symbols.follow_guesses(input, {item.items.data(), &item.items[1]});
    return input;
  }

  [[nodiscard]] std::string why_unknown(const Expr& expr, const std::string& otherwise) const {
    const auto fault = expr.is(Expr::Kind::Name) ? faults_.find(expr.text) : faults_.end();
    if (fault == faults_.end()) return otherwise;
    return fmt::format("{} cannot be worked out ({})", shorten(expr.text, 60),
                       shorten(fault->second, 300));
  }

  Inputs finish(Inputs inputs) {
    calls_.mark_dynamic(inputs);
    for (const auto& input : inputs) {
      if (input.resize || input.guessed.empty()) continue;
      reading_.loaded.warn(fmt::format("{}: gives no value for the input {}; using {}",
                                       reading_.file, shorten(input.guessed.begin()->first, 60),
                                       to_python(input.scalar)));
    }
    return inputs;
  }

  const Outline& outline_;
  const Expected& expected_;
  InputReaderCalls calls_;
  Reading& reading_;
  ModuleNames modules_;
  Definitions definitions_;
  Variables variables_;
  std::map<std::string, Inputs> lists_;
  std::map<std::string, std::string> faults_;
  std::optional<Inputs> passed_;            ///< to the module, or returned
  std::optional<std::string> first_fault_;  ///< of a call of the module
  std::size_t copied_ = 0;
};

}  // namespace

std::vector<Input> read_arguments(const Outline& outline, std::size_t forward, const NameSet& used,
                                  const std::vector<Parameter>& annotations,
                                  const fs::path& save_dir, Reading& reading) {
  const Expected expected{read_signature(outline.lines, forward, reading.file).parameters,
                          annotations, used};
  ArgumentReader reader(outline, expected, save_dir, reading);
  for (const auto* name : {"load_args", "make_inputs"}) {
    if (outline.functions.contains(name)) return reader.from_function(outline.functions.at(name));
  }
  if (outline.functions.contains("forward")) return reader.from_plain_repro();
  if (auto inputs = reader.from_top_level()) return std::move(*inputs);
  return at_line(reading.file, outline.lines[forward], [&] {
    Inputs inputs;
    for (const auto& parameter : expected.parameters)
      inputs.push_back(annotated_input(parameter, reading));
    return inputs;
  });
}

}  // namespace fxr
