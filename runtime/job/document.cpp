#include "runtime/job/document.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <fstream>
#include <set>
#include <sstream>

#include "runtime/core/error.h"
#include "runtime/text/secrets.h"

namespace troupe {
namespace {

constexpr size_t kMaxFileBytes = 1 << 20;
/// Aliases let a small file stand for a huge or endless tree.
constexpr size_t kMaxValues = 100'000;
constexpr size_t kMaxExpandedBytes = 8 << 20;
constexpr int kMaxDepth = 32;

/// Shown with escapes, it gives away characters that an editor hides.
std::string start_of_line(const std::string& text, int index) {
  std::istringstream lines(text);
  std::string line;
  for (int i = 0; i <= index; ++i) std::getline(lines, line);
  return line.substr(0, 80);
}

struct Converter {
  std::string source;
  bool has_lines;
  std::filesystem::path folder;
  size_t values = 0;
  size_t expanded_bytes = 0;

  std::string origin_of(const YAML::Mark& mark) const {
    return has_lines ? fmt::format("{}:{}", source, std::max(mark.line, 0) + 1) : source;
  }

  const std::string& take_scalar(const YAML::Node& node, const std::string& origin) {
    expanded_bytes += node.Scalar().size();
    if (expanded_bytes > kMaxExpandedBytes)
      throw InputError("{}: past the limit of 8 MiB of text, with aliases expanded", origin);
    return node.Scalar();
  }

  Document convert(const YAML::Node& node, const YAML::Mark& mark, int depth) {
    Document document{.origin = origin_of(mark), .folder = folder};
    if (++values > kMaxValues || depth > kMaxDepth) {
      throw InputError("{}: past the limit of {} values, {} deep", document.origin, kMaxValues,
                       kMaxDepth);
    }
    if (node.IsScalar()) {
      document.kind = Document::Kind::scalar;
      document.text = take_scalar(node, document.origin);
    } else if (node.IsSequence()) {
      document.kind = Document::Kind::list;
      for (const YAML::Node& item : node)
        document.children.push_back(convert(item, item.Mark(), depth + 1));
    } else if (node.IsMap()) {
      document.kind = Document::Kind::map;
      std::set<std::string> keys;
      for (const auto& entry : node) {
        Document value = convert(entry.second, entry.first.Mark(), depth + 1);
        value.key = take_scalar(entry.first, value.origin);
        if (!keys.insert(value.key).second) {
          throw InputError("{}: `{}` is given twice", value.origin, value.key);
        }
        document.children.push_back(std::move(value));
      }
    }
    return document;
  }

  Document parse(const std::string& text) {
    try {
      std::vector<YAML::Node> nodes = YAML::LoadAll(text);
      std::erase_if(nodes, [](const YAML::Node& node) { return node.IsNull(); });
      if (nodes.size() > 1) {
        throw InputError("{}: a second YAML document starts here", origin_of(nodes[1].Mark()));
      }
      const YAML::Node root = nodes.empty() ? YAML::Node() : nodes[0];
      return convert(root, root.Mark(), 0);
    } catch (const YAML::Exception& error) {
      // The line, or even the parser's words, could give a password away.
      if (may_hold_secret(source + text))
        throw InputError("{}: not valid YAML", origin_of(error.mark));
      throw InputError("{}: not valid YAML: {}, in {:?}", origin_of(error.mark), error.msg,
                       start_of_line(text, error.mark.line));
    }
  }
};

/// The child of `parent` that `name` picks; a new, empty one if a map has none.
Document& descend(Document& parent, const std::string& name, const std::string& origin) {
  if (parent.kind == Document::Kind::list) {
    size_t index = 0;
    const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), index);
    if (error != std::errc() || *end != '\0' || index >= parent.children.size()) {
      throw InputError("{}: `{}` is not a place in a list of {}, counted from 0", origin, name,
                       parent.children.size());
    }
    return parent.children[index];
  }
  if (parent.kind == Document::Kind::scalar) {
    throw InputError("{}: `{}` is a single value, and has no `{}`", origin, parent.text, name);
  }
  parent.kind = Document::Kind::map;
  if (Document* child = parent.child(name)) return *child;
  return parent.children.emplace_back(Document{.key = name, .origin = origin});
}

YAML::Node to_node(const Document& document) {
  if (document.kind == Document::Kind::scalar) return YAML::Node(document.text);
  if (document.kind == Document::Kind::null) return {};
  const bool is_list = document.kind == Document::Kind::list;
  YAML::Node node(is_list ? YAML::NodeType::Sequence : YAML::NodeType::Map);
  for (const Document& child : document.children) {
    if (is_list) {
      node.push_back(to_node(child));
    } else {
      node.force_insert(child.key, to_node(child));
    }
  }
  return node;
}

}  // namespace

Document* Document::child(std::string_view name) {
  const auto found = std::ranges::find(children, name, &Document::key);
  return found == children.end() ? nullptr : &*found;
}

void Document::remove(std::string_view name) {
  std::erase_if(children, [&](const Document& entry) { return entry.key == name; });
}

Document load_document(const std::filesystem::path& file, std::string_view form) {
  std::ifstream stream(file, std::ios::binary);
  std::string text(kMaxFileBytes + 1, '\0');
  stream.read(text.data(), std::ssize(text));
  if (!stream.is_open() || stream.bad()) {
    throw InputError("cannot read {}: {}", file.string(), std::strerror(errno));
  }
  text.resize(stream.gcount());
  if (text.size() > kMaxFileBytes)
    throw InputError("{}: past the limit of 1 MiB for a job file", file.string());

  Document root = Converter{file, true, file.parent_path()}.parse(text);
  if (root.kind != Document::Kind::map) throw InputError("{}: {}", root.origin, form);
  return root;
}

Document parse_document(const std::string& text, const std::string& source) {
  Document root = Converter{source, true, {}}.parse(text);
  if (root.kind != Document::Kind::map) throw InputError("{}: a job is a map", root.origin);
  return root;
}

void override_setting(Document& root, const std::string& assignment) {
  const size_t equals = assignment.find('=');
  // A mistyped assignment must not show a password.
  constexpr std::string_view kSecret = "connection.password";
  const size_t secret = assignment.find(kSecret);
  const size_t shown = secret == std::string::npos ? assignment.size() : secret + kSecret.size();
  if (equals == 0 || equals > shown)
    throw InputError("--set {}: write it as KEY.PATH=VALUE", assignment.substr(0, shown));
  const std::string origin = "--set " + assignment.substr(0, equals);
  Document* target = &root;
  std::istringstream path(assignment.substr(0, equals));
  for (std::string name; std::getline(path, name, '.');) target = &descend(*target, name, origin);
  Document value = Converter{origin, false, {}}.parse(assignment.substr(equals + 1));
  value.key = target->key;
  *target = std::move(value);
}

void flatten(const Document& document, const std::string& path,
             std::map<std::string, std::string>& values) {
  if (document.kind == Document::Kind::scalar) values[path] = document.text;
  for (size_t i = 0; i < document.children.size(); ++i) {
    const Document& child = document.children[i];
    const std::string name = document.kind == Document::Kind::map ? child.key : std::to_string(i);
    flatten(child, path.empty() ? name : fmt::format("{}.{}", path, name), values);
  }
}

std::string to_yaml(const Document& document) { return YAML::Dump(to_node(document)) + "\n"; }

}  // namespace troupe
