#include "minifier/workaround/files.hpp"

#include "harness/base/text.hpp"
#include "harness/verdict/frames.hpp"

namespace fxr {

bool is_users_file(const fs::path& file) {
  return file.extension() == ".py" && is_file(file) && is_users(file);
}

std::string operation_of(const Syntax& node, const Tree& tree) {
  if (node.is("Call")) return node.first("func")->name;
  if (node.is("Subscript")) return "[]";
  if (!node.is("BinOp") && !node.is("BoolOp")) return "";
  const auto start = node.children[0]->end;
  std::string between = tree.text.substr(start, node.children[1]->start - start);
  std::erase_if(between, [](char c) { return contains("() \t\r\n\\", {&c, 1}); });
  return between;
}

SourceFile::SourceFile(TreePtr tree)
    : tree_(std::move(tree)), newline_(contains(tree_->text, "\r\n") ? "\r\n" : "\n") {
  for (const auto line : split(tree_->text, '\n'))
    starts_.push_back(line.data() - tree_->text.data());
}

std::string SourceFile::bracketed(const Syntax& node) const {
  return one_of(node.type, {"Name", "Call", "Attribute", "Subscript"}) ? text_of(node)
                                                                       : "(" + text_of(node) + ")";
}

std::string SourceFile::meaning_of(const Syntax& name) const {
  auto dotted = name.dotted();
  const auto first = dotted.substr(0, dotted.find('.'));
  for (const Syntax& alias : tree_->nodes) {
    const bool renames = alias.is("alias") && alias.name == first &&
                         (alias.parent->is("ImportFrom") || !alias.value.starts_with(first));
    if (renames)
      return (alias.parent->is("ImportFrom") ? alias.parent->value + "." : "") + alias.value +
             dotted.substr(first.size());
  }
  return dotted;
}

std::string_view SourceFile::line(std::size_t number) const {
  return number == 0 || number > starts_.size()
             ? ""
             : trim(first_line(std::string_view(tree_->text).substr(starts_[number - 1])));
}

const Syntax* SourceFile::statement_at(std::size_t number) const {
  if (line(number).empty()) return nullptr;
  const auto at = static_cast<std::size_t>(line(number).data() - tree_->text.data());
  const Syntax* found = nullptr;
  for (const Syntax& node : tree_->nodes) {
    if (node.is_statement() && node.start <= at && at < node.end) found = &node;
  }
  return found;
}

std::string SourceFile::margin(const Syntax& statement) const {
  const auto start = *std::prev(std::ranges::upper_bound(starts_, statement.start));
  return tree_->text.substr(start, statement.start - start);
}

std::string SourceFile::replacing(
    std::vector<std::pair<const Syntax*, std::string>> changes) const {
  std::ranges::sort(changes, std::greater{},
                    [](const auto& change) { return change.first->start; });
  auto text = tree_->text;
  for (const auto& [node, with] : changes) text.replace(node->start, node->end - node->start, with);
  return text;
}

std::string SourceFile::with_before(const Syntax& statement,
                                    const std::vector<std::string>& added) const {
  const auto indent = margin(statement);
  const auto separator = trim(indent).empty() ? newline_ + indent : "; ";
  return std::string(tree_->text).insert(statement.start, join(added, separator) + separator);
}

std::string SourceFile::with_after(const Syntax& statement,
                                   const std::vector<std::string>& added) const {
  auto text = tree_->text;
  const auto indent = margin(statement);
  const auto end = std::min(text.find_first_of("\r\n", statement.end), text.size());
  const auto rest = trim(std::string_view(text).substr(statement.end, end - statement.end));
  const bool alone = trim(indent).empty() && (rest.empty() || rest.starts_with('#'));
  const auto separator = alone ? newline_ + indent : "; ";
  return text.insert(alone ? end : statement.end, separator + join(added, separator));
}

std::string SourceFile::with_opening(const std::vector<std::string>& added) const {
  const auto body = tree_->nodes[0].all({"body"});
  const auto is_import = [](const Syntax* statement) {
    return statement->is("Import") || statement->is("ImportFrom");
  };
  auto at = std::ranges::find_if(body, [&](const Syntax* statement) {
    return is_import(statement) && statement->imports("torch");
  });
  if (at == body.end()) at = std::ranges::find_if(body, is_import);
  if (at == body.end()) return body.empty() ? tree_->text : with_before(*body.back(), added);
  return with_after(**std::prev(std::find_if_not(at, body.end(), is_import)), added);
}

std::string SourceFile::with_nested(const Syntax& statement, const std::vector<std::string>& head,
                                    const std::string& last, const std::string& after) const {
  const auto indent = margin(statement);
  const std::string step = indent.substr(margin(statement.scope()).size());
  const auto end = std::min(tree_->text.find_first_of("\r\n", statement.end), tree_->text.size());
  std::string text = join(head, newline_ + indent) + newline_;
  const auto whole = indent + tree_->text.substr(statement.start, end - statement.start);
  for (const auto line : split(whole, '\n'))
    text.append(trim(line).empty() ? "" : step).append(line).push_back('\n');
  text.pop_back();
  if (!last.empty()) text += newline_ + indent + step + last;
  return std::string(tree_->text)
      .replace(statement.start, end - statement.start, text + newline_ + indent + after);
}

std::string SourceFile::with_guard(const Syntax& statement, const std::string& condition,
                                   bool in_place) const {
  if (const Syntax* test = statement.is("If") ? statement.first("test") : nullptr)
    return replacing({{test, condition + " and (" + text_of(*test) + ")"}});
  if (in_place) return std::string(tree_->text).insert(statement.start, "if " + condition + ": ");
  const auto indent = margin(statement);
  const std::string step = indent.starts_with('\t') ? "\t" : "    ";
  return std::string(tree_->text)
      .insert(statement.start, "if " + condition + ":" + newline_ + indent + step);
}

std::optional<std::string> SourceFile::with_both(const std::string& one,
                                                 const std::string& other) const {
  const std::string& old = tree_->text;
  // How much of the old text a changed one has kept at its start, and at its end.
  const auto kept = [&](const std::string& text) {
    const auto start = std::ranges::mismatch(old, text).in1 - old.begin();
    const auto end =
        std::mismatch(old.rbegin(), old.rend() - start, text.rbegin(), text.rend() - start).first -
        old.rbegin();
    return std::pair<std::size_t, std::size_t>(start, end);
  };
  for (const auto& [first, second] : {std::tie(one, other), std::tie(other, one)}) {
    const std::size_t split = old.size() - kept(first).second;
    if (split <= kept(second).first)
      return first.substr(0, first.size() - kept(first).second) + second.substr(split);
  }
  return std::nullopt;
}

void SourceFiles::use_instead(const fs::path& file, const fs::path& copy) {
  files_[file].emplace(parser_.verbatim(copy));
}

const SourceFile* SourceFiles::find(const fs::path& file) {
  const auto [entry, is_new] = files_.try_emplace(file);
  try {
    if (is_new && is_file(file)) entry->second.emplace(parser_.verbatim(file));
  } catch (const InputError&) {
    return nullptr;
  }
  return entry->second ? &*entry->second : nullptr;
}

}  // namespace fxr
