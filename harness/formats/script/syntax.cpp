#include "harness/formats/script/syntax.hpp"

#include <fmt/format.h>

#include <array>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/formats/script/lexer.hpp"

namespace fxr {
namespace {

struct Infix {
  std::string_view symbol;
  std::string_view name;
  int power;
};

constexpr std::size_t kUsualItems = 4;
constexpr int kUnaryPower = 8;
constexpr auto kInfixes = std::to_array<Infix>({
    {"==", "eq", 1},  {"!=", "ne", 1},     {"<", "lt", 1},      {"<=", "le", 1},
    {">", "gt", 1},   {">=", "ge", 1},     {"|", "or_", 2},     {"^", "xor", 3},
    {"&", "and_", 4}, {"<<", "lshift", 5}, {">>", "rshift", 5}, {"+", "add", 6},
    {"-", "sub", 6},  {"*", "mul", 7},     {"/", "truediv", 7}, {"//", "floordiv", 7},
    {"%", "mod", 7},  {"@", "matmul", 7},  {"**", "pow", 9},
});

const Infix* find_infix(std::string_view symbol) {
  const auto* found = std::ranges::find_if(
      kInfixes, [&](const Infix& infix) { return same(infix.symbol, symbol); });
  return found == kInfixes.end() ? nullptr : found;
}

void check_nesting(int depth) {
  if (depth > kMaxNesting)
    throw Malformed(
        fmt::format("an expression is nested over the limit of {} levels", kMaxNesting));
}

void adopt(Expr& parent, Expr&& child) {
  parent.depth = std::max(parent.depth, child.depth + 1);
  check_nesting(parent.depth);
  if (parent.items.empty()) parent.items.reserve(kUsualItems);
  parent.items.push_back(std::move(child));
}

Expr wrap(Expr::Kind kind, std::string_view text, Expr child) {
  Expr parent{.kind = kind, .text = std::string(text)};
  adopt(parent, std::move(child));
  return parent;
}

/// FX writes `self.layers.0` as `getattr(self.layers, "0")`.
void fold_attribute(Expr& call) {
  if (call.items.size() != 3 || call.callee() != "getattr") return;
  const Expr& owner = call.items[1];
  const Arg& name = call.items[2].value;
  if (owner.is(Expr::Kind::Name) && split(owner.text, '.')[0] == "self" && name.is(Arg::Kind::Text))
    call = Expr{.kind = Expr::Kind::Name, .text = owner.text + "." + name.text};
}

Expr container(Arg::Kind kind) { return {.kind = Expr::Kind::Container, .value = {.kind = kind}}; }

class Parser {
 public:
  explicit Parser(std::string_view text) : lexer_(text) {}
  Lexer& lexer() { return lexer_; }

  Expr expression(int power = 0) {
    check_nesting(++depth_);
    Expr left = unary();
    while (lexer_.peek().kind == Token::Kind::Symbol) {
      const Infix* infix = find_infix(lexer_.peek().text);
      if (infix == nullptr || infix->power <= power) break;
      lexer_.advance();
      left = wrap(Expr::Kind::Operator, infix->name, std::move(left));
      adopt(left, expression(infix->name == "pow" ? kUnaryPower : infix->power));
    }
    if (power == 0) left = logical(std::move(left));
    --depth_;
    return left;
  }

  std::string annotation() {
    const char* start = lexer_.peek().text.data();
    const Expr type = expression();
    if (type.is(Expr::Kind::Literal) || type.is(Expr::Kind::Name))
      return type.text + type.value.text;
    // Before 2.2, torch wrote `x: f32[2]` with no quotes.
    const std::string_view written(start, lexer_.peek().text.data());
    return std::string(trim(written.substr(0, written.find('#'))));
  }

  /// `a` or `a, b`.
  Expr expression_list() {
    Expr first = expression();
    if (!lexer_.at(",")) return first;
    Expr tuple = container(Arg::Kind::Tuple);
    adopt(tuple, std::move(first));
    while (lexer_.accept(",") && !lexer_.done() && !lexer_.at(";") && !lexer_.at("="))
      adopt(tuple, expression());
    return tuple;
  }

  Statement statement() {
    if (lexer_.accept("return")) {
      return {.kind = Statement::Kind::Return, .value = lexer_.done() ? Expr{} : expression_list()};
    }
    const bool header = lexer_.accept("with");
    Statement out{.value = expression_list()};
    while (header && lexer_.accept("as")) expression_list();
    if (lexer_.accept(":") && !header) out.annotation = annotation();
    const auto symbol = lexer_.peek().text;
    if (const Infix* infix =
            symbol.ends_with('=') ? find_infix(symbol.substr(0, symbol.size() - 1)) : nullptr) {
      lexer_.advance();
      out.targets.push_back(out.value);
      out.value = wrap(Expr::Kind::Operator, "i" + replace_all(std::string(infix->name), "_", ""),
                       out.value);
      adopt(out.value, expression());
    }
    while (lexer_.accept("=")) {
      out.targets.push_back(std::move(out.value));
      out.value = expression_list();
    }
    if (!out.targets.empty()) out.kind = Statement::Kind::Assign;
    return out;
  }

  std::string_view word() {
    if (lexer_.peek().kind != Token::Kind::Word) lexer_.unexpected("a name");
    const auto text = lexer_.peek().text;
    lexer_.advance();
    return text;
  }

 private:
  /// `and`, `or` and `if`, which bind more loosely than any symbol.
  Expr logical(Expr left) {
    constexpr int kSymbolsOnly = -1;
    const auto joined = [&](std::string_view word, Expr first, const auto& next) {
      while (lexer_.accept(word)) {
        first = wrap(Expr::Kind::Operator, "logical_" + std::string(word), std::move(first));
        adopt(first, next());
      }
      return first;
    };
    const auto operand = [&] { return expression(kSymbolsOnly); };
    const auto conjunction = [&] { return joined("and", operand(), operand); };
    if (lexer_.peek().kind != Token::Kind::Word) return left;
    left = joined("or", joined("and", std::move(left), operand), conjunction);
    if (!lexer_.accept("if")) return left;
    Expr choice = wrap(Expr::Kind::Operator, "ite", joined("or", conjunction(), conjunction));
    adopt(choice, std::move(left));
    lexer_.expect("else");
    adopt(choice, expression());
    return choice;
  }

  Expr unary() {
    if (lexer_.accept("-")) return wrap(Expr::Kind::Operator, "neg", expression(kUnaryPower));
    if (lexer_.accept("+")) return wrap(Expr::Kind::Operator, "pos", expression(kUnaryPower));
    if (lexer_.accept("~")) return wrap(Expr::Kind::Operator, "invert", expression(kUnaryPower));
    if (lexer_.accept("not")) return wrap(Expr::Kind::Operator, "not_", expression(-1));
    if (lexer_.accept("*")) return wrap(Expr::Kind::Starred, "", expression());
    return trailers(atom());
  }

  Expr trailers(Expr expr) {
    while (true) {
      if (lexer_.accept(".")) {
        if (expr.is(Expr::Kind::Name)) {
          expr.text.append(".").append(word());
        } else {
          expr = wrap(Expr::Kind::Attribute, word(), std::move(expr));
        }
      } else if (lexer_.accept("(")) {
        expr = wrap(Expr::Kind::Call, "", std::move(expr));
        items_until(")", expr, &Parser::call_argument);
        fold_attribute(expr);
      } else if (lexer_.accept("[")) {
        expr = wrap(Expr::Kind::Subscript, "", std::move(expr));
        adopt(expr, group("]", &Parser::index));
      } else {
        return expr;
      }
    }
  }

  Expr atom() {
    if (lexer_.peek().kind == Token::Kind::Literal) {
      Expr literal{.value = lexer_.take_value()};
      while (literal.value.is(Arg::Kind::Text) && lexer_.peek().value.is(Arg::Kind::Text)) {
        literal.value.text += lexer_.take_value().text;
      }
      return literal;
    }
    if (lexer_.accept("None")) return {};
    if (lexer_.at("True") || lexer_.at("False")) return {.value = Arg::boolean(word() == "True")};
    if (lexer_.accept("...")) return {.kind = Expr::Kind::Name, .text = "Ellipsis"};
    if (lexer_.accept("(")) return group(")", &Parser::element);
    if (lexer_.accept("{")) return dict();
    if (lexer_.accept("[")) {
      Expr list = container(Arg::Kind::List);
      items_until("]", list, &Parser::element);
      return list;
    }
    if (lexer_.peek().kind != Token::Kind::Word) lexer_.unexpected("a value");
    return {.kind = Expr::Kind::Name, .text = std::string(word())};
  }

  using Item = Expr (Parser::*)();

  /// Returns whether there was a comma.
  bool items_until(std::string_view closer, Expr& parent, Item item) {
    bool comma = false;
    while (!lexer_.accept(closer)) {
      adopt(parent, (this->*item)());
      if (lexer_.at(closer)) continue;
      if (!lexer_.accept(",")) lexer_.unexpected(fmt::format(R"("," or "{}")", closer));
      comma = true;
    }
    return comma;
  }

  /// A tuple, or the single item that has no comma after it.
  Expr group(std::string_view closer, Item item) {
    Expr tuple = container(Arg::Kind::Tuple);
    if (items_until(closer, tuple, item) || tuple.items.empty()) return tuple;
    return std::move(tuple.items[0]);
  }

  Expr dict() {
    Expr out = container(Arg::Kind::Dict);
    while (!lexer_.accept("}")) {
      adopt(out, expression());
      lexer_.expect(":");
      adopt(out, expression());
      if (!lexer_.at("}")) lexer_.expect(",");
    }
    return out;
  }

  Expr element() { return expression(); }

  Expr call_argument() {
    // FX writes a keyword that Python reserves as `**{'from': 0}`.
    if (lexer_.accept("**")) {
      Expr given = expression();
      if (!given.value.is(Arg::Kind::Dict) || given.items.size() != 2)
        throw Malformed("** can only pass a dict of one entry");
      return wrap(Expr::Kind::Keyword, given.items[0].value.text, std::move(given.items[1]));
    }
    Expr value = expression();
    if (!value.is(Expr::Kind::Name) || !lexer_.accept("=")) return value;
    return wrap(Expr::Kind::Keyword, value.text, expression());
  }

  Expr index() {
    const auto bound = [&] {
      return lexer_.at(":") || lexer_.at(",") || lexer_.at("]") ? Expr{} : expression();
    };
    Expr start = lexer_.at(":") ? Expr{} : expression();
    if (!lexer_.accept(":")) return start;
    Expr slice = container(Arg::Kind::Slice);
    adopt(slice, std::move(start));
    adopt(slice, bound());
    adopt(slice, lexer_.accept(":") ? bound() : Expr{});
    return slice;
  }

  Lexer lexer_;
  int depth_ = 0;
};

}  // namespace

std::string_view Expr::callee() const {
  return is(Kind::Call) && items[0].is(Kind::Name) ? std::string_view(items[0].text) : "";
}

const Expr* Expr::argument(std::size_t position, std::string_view keyword) const {
  for (std::size_t i = 1; is(Kind::Call) && i < items.size(); ++i) {
    if (!items[i].is(Kind::Keyword)) {
      if (i - 1 == position) return &items[i];
    } else if (items[i].text == keyword) {
      return items[i].items.data();
    }
  }
  return nullptr;
}

const Expr& Expr::required(std::size_t position, std::string_view keyword) const {
  if (const auto* found = argument(position, keyword)) return *found;
  throw Malformed(fmt::format("{}() lacks its argument {}", callee(), keyword));
}

std::optional<MethodCall> method_call(const Expr& expr) {
  if (!expr.is(Expr::Kind::Call)) return std::nullopt;
  const Expr& function = expr.items[0];
  if (function.is(Expr::Kind::Attribute)) return MethodCall{function.items[0], function.text};
  const auto dot = expr.callee().rfind('.');
  if (dot == std::string_view::npos) return std::nullopt;
  return MethodCall{{.kind = Expr::Kind::Name, .text = function.text.substr(0, dot)},
                    function.text.substr(dot + 1)};
}

std::string_view infix_symbol(std::string_view name) {
  const auto* found = std::ranges::find(kInfixes, name, &Infix::name);
  return found == kInfixes.end() ? "" : found->symbol;
}

Expr parse_expression(std::string_view text) {
  Parser parser(text);
  Expr expr = parser.expression_list();
  if (!parser.lexer().done()) parser.lexer().unexpected("the end of the expression");
  return expr;
}

std::vector<Statement> parse_statements(std::string_view text) {
  Parser parser(text);
  std::vector<Statement> statements;
  statements.reserve(2);  // FX follows most calls with `; a = None`
  while (!parser.lexer().done()) {
    statements.push_back(parser.statement());
    if (!parser.lexer().done() && !parser.lexer().accept(";"))
      parser.lexer().unexpected("the end of the statement");
  }
  return statements;
}

std::vector<Parameter> parse_parameters(std::string_view text) {
  Parser parser(text);
  Lexer& lexer = parser.lexer();
  lexer.expect("def");
  parser.word();
  lexer.expect("(");
  std::vector<Parameter> parameters;
  while (!lexer.accept(")")) {
    Parameter parameter{.name = std::string(parser.word()), .annotation = {}};
    if (lexer.accept(":")) parameter.annotation = parser.annotation();
    if (lexer.accept("=")) parser.expression();
    if (!lexer.at(")")) lexer.expect(",");
    if (parameter.name != "self") parameters.push_back(std::move(parameter));
  }
  return parameters;
}

}  // namespace fxr
