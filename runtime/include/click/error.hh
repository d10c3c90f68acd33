#pragma once

#include <cstdarg>
#include <string>

// Takes the complaints of an element or a handler. Only the first is kept, because a mistake gets one line.
class ErrorHandler {
 public:
  // Returns a negative number, for the caller to return in turn.
  int error(const char* format, ...) __attribute__((format(printf, 2, 3)));
  int nerrors() const { return errors_; }

  // Only this engine has these.
  int verror(const std::string& prefix, const char* format, va_list values);
  const std::string& first_error() const { return first_; }

 private:
  int errors_ = 0;
  std::string first_;
};
