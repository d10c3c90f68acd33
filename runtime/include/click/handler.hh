#pragma once

#include <click/string.hh>
#include <functional>

class Element;
class ErrorHandler;
class Handler;

using ReadHandlerCallback = String (*)(Element*, void* user_data);
using WriteHandlerCallback = int (*)(const String& text, Element*, void* user_data, ErrorHandler*);
// The text holds the parameter or the written data; a read leaves its value there.
using HandlerCallback = int (*)(int operation, String& text, Element*, const Handler*, ErrorHandler*);

// A named value or action of an element.
class Handler {
 public:
  enum Flags { f_read = 1, f_write = 2, f_read_param = 4, f_raw = 8 };

  // Only this engine has these. Each is empty where the handler cannot be used that way.
  using Call = std::function<int(String& text, ErrorHandler*)>;
  Call read;
  Call write;
  int flags = 0;
};
