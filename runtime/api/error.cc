#include <click/error.hh>
#include <cerrno>
#include <cstdio>

int ErrorHandler::error(const char* format, ...) {
  va_list values;
  va_start(values, format);
  int result = verror("", format, values);
  va_end(values);
  return result;
}

int ErrorHandler::verror(const std::string& prefix, const char* format, va_list values) {
  if (errors_++ == 0) {
    char text[1024];
    std::vsnprintf(text, sizeof text, format, values);
    first_ = prefix + text;
    // A message may quote its input, and both stderr and ControlSocket are read line by line.
    for (char& c : first_) {
      if (c == '\n' || c == '\r') c = ' ';
    }
  }
  return -EINVAL;
}
