#include "runtime/language/parser.hh"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <sstream>
#include <utility>

#include "runtime/classes.hh"
#include "runtime/language/lexer.hh"
#include "runtime/language/text.hh"

namespace engine {
namespace {

namespace fs = std::filesystem;

// What the files of one config have required so far.
struct Requirements {
  bool package = false;
  std::set<std::string> libraries;
  Limits limits;
};

// An element in a chain, with the ports written before and after it.
struct Link {
  size_t element = 0;
  std::optional<int> input;
  std::optional<int> output;
};

// Searches CLICKPATH, where an empty entry is the directory of the file that asks, and the last place tried.
std::optional<std::string> find_library(const std::string& name, const fs::path& asking) {
  const char* search = std::getenv("CLICKPATH");
  std::istringstream entries(std::string(search ? search : "") + ":");
  for (std::string entry; std::getline(entries, entry, ':');) {
    fs::path directory = entry;
    std::vector<fs::path> candidates = {directory / "conf/click", directory / "conf", directory};
    if (entry.empty()) candidates = {asking.has_parent_path() ? asking.parent_path() : "."};
    for (const fs::path& candidate : candidates) {
      std::error_code unreadable;
      if (fs::exists(candidate / name, unreadable)) return candidate / name;
    }
    if (entry.empty()) break;
  }
  return std::nullopt;
}

// Click refuses an element named after any of its several hundred classes, which this engine does not know.
bool looks_like_class(const std::string& name) {
  auto lower = [](unsigned char c) { return std::islower(c); };
  return std::isupper(static_cast<unsigned char>(name[0])) && name.find('_') == std::string::npos &&
         std::any_of(name.begin(), name.end(), lower);
}

bool is_number(const std::string& word) { return word.find_first_not_of("0123456789") == std::string::npos; }

ConfigError too_deep(const std::string& place) {
  return {place, "compound elements nest too deeply: the limit is " + std::to_string(Limits::kNesting)};
}

class Parser {
 public:
  Parser(const std::string& path, Scope& scope, Requirements& required)
      : path_(path), tokens_(read_tokens(path, required.limits)), scope_(&scope), required_(required) {}

  void parse() {
    while (peek().kind != Token::end) statement();
  }

 private:
  const Token& peek(size_t ahead = 0) const { return tokens_[std::min(next_ + ahead, tokens_.size() - 1)]; }
  bool at(std::string_view symbol, size_t ahead = 0) const {
    return peek(ahead).kind == Token::symbol && peek(ahead).text == symbol;
  }

  bool accept(std::string_view text, Token::Kind kind = Token::symbol) {
    bool found = peek().kind == kind && peek().text == text;
    next_ += found;
    return found;
  }

  void expect(const std::string& symbol) {
    if (!accept(symbol)) unexpected("'" + symbol + "'");
  }

  const Token& expect(Token::Kind kind, const std::string& what) {
    if (peek().kind != kind) unexpected(what);
    return tokens_[next_++];
  }

  [[noreturn]] void unexpected(const std::string& wanted) const {
    const Token& token = peek();
    std::string near = "near '" + (token.kind == Token::arguments ? "(" : token.text) + "'";
    throw ConfigError(token.place, "syntax error " + (token.kind == Token::end ? "at the end" : near) +
                                       ": expected " + wanted);
  }

  void statement() {
    if (accept(";")) return;
    if (accept("define", Token::word)) return define(expect(Token::arguments, "'('"));
    if (accept("require", Token::word)) return require(expect(Token::arguments, "'('"));
    if (accept("elementclass", Token::word)) return element_class();
    if (!declaration_list()) chain();
  }

  void define(const Token& list) {
    for (const std::string& definition : split_arguments(list.text)) {
      auto end = std::find_if(definition.begin(), definition.end(), is_space);
      if (end - definition.begin() < 2 || definition[0] != '$' ||
          !std::all_of(definition.begin() + 1, end, is_name_character)) {
        throw ConfigError(list.place, "define takes pairs of a $variable and its value");
      }
      std::string name(definition.begin() + 1, end);
      check_new_variable(name, list.place);
      scope_->definitions[name] = trim(std::string(end, definition.end()));
    }
  }

  void check_new_variable(const std::string& name, const std::string& place) const {
    bool taken = scope_->definitions.count(name);
    for (const Scope::Parameter& parameter : scope_->parameters) taken |= parameter.variable == name;
    if (taken) throw ConfigError(place, "parameter '$" + name + "' is defined twice");
  }

  void require(const Token& list) {
    if (scope_->outer) throw ConfigError(list.place, "require must be used at file scope");
    for (const std::string& requirement : split_arguments(list.text)) {
      auto [kind, value] = split_keyword(requirement);
      std::string name = unquote(value).value_or("");
      if (kind == "library") {
        std::optional<std::string> path = find_library(name, path_);
        if (!path) throw ConfigError(list.place, "library '" + name + "' not found in CLICKPATH");
        if (required_.libraries.insert(*path).second) Parser(*path, *scope_, required_).parse();
      } else if ((kind.empty() || kind == "package") && name == "passgate") {
        required_.package = true;
      } else {
        throw ConfigError(list.place, "package '" + name + "' is not available");
      }
    }
  }

  void element_class() {
    const Token& name = expect(Token::word, "a class name");
    check_new_name(name);
    std::shared_ptr<const Scope> body = compound();
    scope_->classes[name.text] = body;
  }

  std::shared_ptr<const Scope> compound() {
    if (++depth_ > Limits::kNesting) throw too_deep(peek().place);
    expect("{");
    auto body = std::make_shared<Scope>();
    body->outer = scope_;
    body->elements = {{"input", "", nullptr, "", ""}, {"output", "", nullptr, "", ""}};
    Scope* outer = std::exchange(scope_, body.get());
    if (peek().kind == Token::variable || (peek().kind == Token::word && peek(1).kind == Token::variable)) {
      do parameter();
      while (accept(","));
      expect("|");
    }
    while (!accept("}")) {
      if (peek().kind == Token::end) unexpected("'}'");
      statement();
    }
    scope_ = outer;
    depth_--;
    return body;
  }

  void parameter() {
    std::string keyword = peek().kind == Token::word ? tokens_[next_++].text : "";
    const Token& variable = expect(Token::variable, "a $parameter");
    if (scope_->parameters.size() == Limits::kParameters)
      throw ConfigError(variable.place,
                        "a compound is limited to " + std::to_string(Limits::kParameters) + " parameters");
    check_new_variable(variable.text, variable.place);
    for (const Scope::Parameter& earlier : scope_->parameters) {
      if (earlier.keyword == "__REST__" ||
          (!earlier.keyword.empty() && (keyword.empty() || keyword == earlier.keyword))) {
        throw ConfigError(variable.place, "parameters go in order: positional, distinct keywords, __REST__");
      }
    }
    scope_->parameters.push_back({keyword, variable.text});
  }

  // "a, b :: Class;" declares both, but only as a statement of its own.
  bool declaration_list() {
    size_t last = 0;
    while (peek(last).kind == Token::word && at(",", last + 1)) last += 2;
    if (last == 0 || peek(last).kind != Token::word || !at("::", last + 1)) return false;
    size_t first = next_;
    next_ += last + 2;
    Scope::Declaration declaration = class_and_arguments();
    if (at("->") || at("[") || at(",")) unexpected("';' after a list of declarations");
    for (size_t i = first; i <= first + last; i += 2) declare(tokens_[i], declaration);
    return true;
  }

  void chain() {
    std::string place = peek().place;
    std::vector<Link> from = links();
    for (const Link& link : from) {
      if (link.input) throw ConfigError(place, "input port at the start of a chain");
    }
    while (accept("->")) {
      place = peek().place;
      std::vector<Link> to = links();
      if (from.size() > 1 && to.size() > 1)
        throw ConfigError(place, "one side of '->' must be a single element");
      for (const Link& source : from) {
        for (const Link& target : to) connect(source, target, place);
      }
      from = std::move(to);
    }
    for (const Link& link : from) {
      if (link.output) throw ConfigError(place, "output port at the end of a chain");
    }
  }

  void connect(const Link& from, const Link& to, const std::string& place) {
    if (scope_->outer && (from.element == Scope::kOutput || to.element == Scope::kInput)) {
      throw ConfigError(place, "'input' has only outputs, and 'output' only inputs");
    }
    required_.limits.connections.take(1, place);
    required_.limits.text.take(place.size(), place);
    scope_->connections.push_back(
        {{from.element, from.output.value_or(0)}, {to.element, to.input.value_or(0)}, place});
  }

  std::vector<Link> links() {
    std::vector<Link> list;
    do {
      std::optional<int> input = port();
      list.push_back({element(), input, port()});
    } while (accept(","));
    return list;
  }

  std::optional<int> port() {
    if (!accept("[")) return std::nullopt;
    std::string number = peek().text;
    // Click would read a leading zero as octal.
    if (!is_number(number) || number.size() > 4 || (number.size() > 1 && number[0] == '0')) {
      unexpected("a port number");
    }
    expect(Token::word, "a port number");
    expect("]");
    return std::stoi(number);
  }

  size_t element() {
    const Token& first = peek();
    if (first.kind == Token::word && at("::", 1)) {
      next_ += 2;
      return declare(first, class_and_arguments());
    }
    if (std::optional<size_t> known = find_element(first.text); known && first.kind == Token::word) {
      next_++;
      return *known;
    }
    Scope::Declaration anonymous = class_and_arguments();
    size_t number = scope_->elements.size() + 1 - (scope_->outer ? 2 : 0);
    anonymous.name = anonymous.class_name + "@" + std::to_string(number);
    return add(std::move(anonymous));
  }

  size_t add(Scope::Declaration declaration) {
    const std::string& place = declaration.place;
    required_.limits.elements.take(1, place);
    required_.limits.text.take(declaration.class_name.size() + declaration.arguments.size(), place);
    if (declaration.body) scope_->depth = std::max(scope_->depth, declaration.body->depth + 1);
    if (scope_->depth > Limits::kNesting) throw too_deep(place);
    scope_->elements.push_back(std::move(declaration));
    return scope_->elements.size() - 1;
  }

  Scope::Declaration class_and_arguments() {
    Scope::Declaration declaration;
    declaration.place = peek().place;
    if (peek().kind == Token::arguments)
      throw ConfigError(peek().place, "the builtin engine does not know element groups");
    if (at("{")) {
      declaration.body = compound();
    } else {
      const Token& name = expect(Token::word, "an element");
      declaration.class_name = name.text;
      declaration.body = find_compound(name.text);
      if (!declaration.body) check_primitive(name);
    }
    if (peek().kind == Token::arguments) declaration.arguments = tokens_[next_++].text;
    return declaration;
  }

  void check_primitive(const Token& name) const {
    const ElementClass* found = find_class(name.text);
    if (found && found->in_package && !required_.package) {
      throw ConfigError(name.place, "'" + name.text + "' needs require(passgate) before it");
    }
    if (found) return;
    throw ConfigError(name.place, looks_like_class(name.text)
                                      ? "the builtin engine has no element class '" + name.text + "'"
                                      : "undeclared element '" + name.text + "'");
  }

  size_t declare(const Token& name, Scope::Declaration declaration) {
    check_new_name(name);
    if (looks_like_class(name.text) || find_compound(name.text)) {
      throw ConfigError(name.place, "'" + name.text + "' is named like a class: start it in lower case");
    }
    declaration.name = name.text;
    declaration.place = name.place;
    return add(std::move(declaration));
  }

  void check_new_name(const Token& name) const {
    static const std::set<std::string> reserved = {"define", "elementclass", "provide", "require"};
    if (is_number(name.text) || reserved.count(name.text)) {
      throw ConfigError(name.place, "'" + name.text + "' cannot be a name");
    }
    if (find_element(name.text))
      throw ConfigError(name.place, "redeclaration of element '" + name.text + "'");
  }

  std::optional<size_t> find_element(const std::string& name) const {
    for (size_t i = 0; i < scope_->elements.size(); i++) {
      if (scope_->elements[i].name == name) return i;
    }
    return std::nullopt;
  }

  std::shared_ptr<const Scope> find_compound(const std::string& name) const {
    for (const Scope* scope = scope_; scope; scope = scope->outer) {
      if (auto found = scope->classes.find(name); found != scope->classes.end()) return found->second;
    }
    return nullptr;
  }

  std::string path_;
  std::vector<Token> tokens_;
  size_t next_ = 0;
  size_t depth_ = 0;
  Scope* scope_;
  Requirements& required_;
};

}  // namespace

std::unique_ptr<Scope> parse_file(const std::string& path) {
  auto scope = std::make_unique<Scope>();
  Requirements required;
  Parser(path, *scope, required).parse();
  return scope;
}

}  // namespace engine
