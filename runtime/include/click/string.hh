#pragma once

#include <string>
#include <utility>

// Click's byte string. Elements must not use str(), which only this engine has.
class String {
 public:
  String() = default;
  String(const char* text) : text_(text) {}
  String(const char* data, int length) : text_(data, data + length) {}
  String(std::string text) : text_(std::move(text)) {}

  const char* data() const { return text_.data(); }
  const char* c_str() const { return text_.c_str(); }
  int length() const { return static_cast<int>(text_.size()); }
  bool empty() const { return text_.empty(); }
  const std::string& str() const { return text_; }

  friend bool operator==(const String& a, const String& b) { return a.text_ == b.text_; }
  friend bool operator!=(const String& a, const String& b) { return a.text_ != b.text_; }

 private:
  std::string text_;
};
