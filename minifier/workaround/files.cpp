#include "minifier/workaround/files.hpp"

#include "harness/base/text.hpp"
#include "harness/verdict/frames.hpp"

namespace fxr {

bool is_users_file(const fs::path& file) {
  return file.extension() == ".py" && is_file(file) && is_users(file);
}

SourceFile::SourceFile(TreePtr tree)
    : tree_(std::move(tree)), newline_(contains(tree_->text, "\r\n") ? "\r\n" : "\n") {
  for (const auto line : split(tree_->text, '\n'))
    starts_.push_back(line.data() - tree_->text.data());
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
