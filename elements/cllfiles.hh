// The files of CLLState. Everything here throws InputError.
#pragma once

#include <string>

#include "core/lan/cll/peers.hh"
#include "mappedfile.hh"

// The text of a file that holds a key or a certificate. A `secret` one must be its owner's alone.
std::string read_cll_file(const std::string& path, bool secret);

// The peers' records, in a file that is mapped, so that even a killed engine has saved them.
class CllStateFile {
 public:
  // Opens the file, or makes it. With an empty path the memory is anonymous.
  CllStateFile(const std::string& path, size_t peers);

  passgate::cll::Memory memory() const;

 private:
  void open_file(const std::string& path);

  size_t records_;
  MappedFile file_;
};
