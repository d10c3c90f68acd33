// Keeps a fuzzed engine to a temporary directory. The linker also sends the engine's calls for devices,
// sockets, memory and disk space through sandbox.cc, which refuses all but UNIX sockets and small amounts.
#pragma once

#include <string>
#include <string_view>

namespace passgate::fuzz {

// While one exists, the current directory is a private one that was empty.
class Sandbox {
 public:
  Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  // Only its owner can read it. Does nothing unless the name is a plain one.
  static void write_file(std::string_view name, std::string_view contents);

 private:
  int former_;
};

// Whether no reading of an element's argument could name a file outside the current directory. It errs
// towards false, and shares no code with the parsers under test.
bool stays_inside(std::string_view argument);

}  // namespace passgate::fuzz
